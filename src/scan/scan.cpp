#include "scan/scan.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "scan/tokens.hpp"

namespace mayfly::scan {
namespace {

constexpr std::size_t max_findings = 100;

bool ends_in(std::string_view file, std::initializer_list<std::string_view> endings) {
  return std::ranges::any_of(endings,
                             [&](std::string_view ending) { return file.ends_with(ending); });
}
bool is_python(std::string_view file) { return ends_in(file, {".py", ".pyw"}); }
bool is_javascript(std::string_view file) { return ends_in(file, {".js", ".mjs", ".cjs"}); }

std::vector<Hit> hits_in(std::string_view source, std::string_view as, Names& names) try {
  if (is_python(as)) return python_hits(source, names);
  if (is_javascript(as)) return javascript_hits(source);
  return {
      {&scan_rule::unscannable, source.data(), "there is no scanner for " + quote(as) + ", so it"}};
} catch (const TooComplex& limit) {
  return {{&scan_rule::unscannable, limit.at, limit.what()}};
}

}  // namespace

bool has_scanner(std::string_view file) { return is_python(file) || is_javascript(file); }

std::vector<Finding> scan_source(std::string_view source, const std::string& file,
                                 std::string_view as, const PolicySpec& policy, Names* earlier) {
  if (source.starts_with("\xEF\xBB\xBF")) source.remove_prefix(3);
  Names none;
  std::vector<Hit> hits = hits_in(source, as, earlier != nullptr ? *earlier : none);
  std::erase_if(hits, [&](const Hit& hit) {
    return std::ranges::count(policy.scan_allow, hit.rule->name) > 0;
  });
  std::ranges::stable_sort(hits, {}, &Hit::at);
  hits.resize(std::min(hits.size(), max_findings));
  std::vector<Finding> findings;
  int line = 1;
  int column = 1;
  const char* counted = source.data();
  for (const Hit& hit : hits) {
    const std::string_view passed(std::exchange(counted, hit.at), hit.at);
    const auto breaks = static_cast<int>(std::ranges::count(passed, '\n'));
    line += breaks;
    column = (breaks > 0 ? 1 : column) +
             static_cast<int>(count_characters(passed.substr(passed.rfind('\n') + 1)));
    findings.push_back(
        {std::string(hit.rule->id), std::string(hit.rule->name),
         policy.scan == ScanMode::reject ? Severity::error : Severity::warning, file, line, column,
         fmt::format("{} {}", hit.what, hit.rule->does),
         fmt::format("{} Or list {} in the policy's scan_allow.", hit.rule->fix, hit.rule->name)});
  }
  return findings;
}

bool is_code(std::string_view file) {
  return has_scanner(file) || ends_in(file, {".pyc", ".pth", ".so", ".node"});
}

std::vector<Finding> scan_file(const File& file, const PolicySpec& policy) {
  if (policy.scan != ScanMode::reject || !is_code(file.path)) return {};
  return scan_source(file.content, file.path, file.path, policy);
}

std::vector<Finding> scan_request(std::string_view source, const std::vector<File>& files,
                                  const Language& language, const PolicySpec& policy,
                                  Names* earlier) {
  if (policy.scan == ScanMode::off ||
      (policy.scan == ScanMode::warn && !has_scanner(language.file)))
    return {};
  std::vector<Finding> findings =
      scan_source(source, language.file, language.file, policy, earlier);
  for (const File& file : files) {
    if (findings.size() >= max_findings) break;
    for (Finding& finding : scan_file(file, policy)) findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace mayfly::scan
