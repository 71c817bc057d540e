#include "scan/scan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <initializer_list>
#include <utility>

#include "base/position.hpp"
#include "base/text.hpp"
#include "scan/hits.hpp"
#include "scan/tokens.hpp"

namespace mayfly::scan {
namespace {

constexpr std::size_t max_findings = 100;

bool has_extension(std::string_view file, std::initializer_list<std::string_view> extensions) {
  return std::ranges::any_of(extensions,
                             [&](std::string_view extension) { return file.ends_with(extension); });
}

bool is_python(std::string_view file) { return has_extension(file, {".py", ".pyw"}); }
bool is_javascript(std::string_view file) { return has_extension(file, {".js", ".mjs", ".cjs"}); }

std::vector<Hit> find_hits(std::string_view source, std::string_view language_file, Names& names) {
  try {
    if (is_python(language_file)) return python_hits(source, names);
    if (is_javascript(language_file)) return javascript_hits(source);
  } catch (const TooComplex& error) {
    return {Hit{&scan_rule::unscannable, error.at, error.what()}};
  }
  // The rule's own words complete this sentence.
  const std::string subject = "there is no scanner for " + quote(language_file) + ", so it";
  return {Hit{&scan_rule::unscannable, source.data(), subject}};
}

Finding to_finding(const Hit& hit, const std::string& file, Position position, Severity severity) {
  const ScanRule& rule = *hit.rule;
  return {.rule = std::string(rule.id),
          .name = std::string(rule.name),
          .severity = severity,
          .file = file,
          .line = position.line,
          .column = position.column,
          .message = fmt::format("{} {}", hit.what, rule.does),
          .fix = fmt::format("{} Or list {} in the policy's scan_allow.", rule.fix, rule.name)};
}

}  // namespace

bool has_scanner(std::string_view file) { return is_python(file) || is_javascript(file); }

std::vector<Finding> scan_source(std::string_view source, const std::string& file,
                                 std::string_view language_file, const PolicySpec& policy,
                                 Names* session_names) {
  source = without_utf8_mark(source);
  Names fresh_names;
  Names& names = session_names != nullptr ? *session_names : fresh_names;
  std::vector<Hit> hits = find_hits(source, language_file, names);
  std::erase_if(hits, [&](const Hit& hit) {
    return std::ranges::count(policy.scan_allow, hit.rule->name) > 0;
  });
  std::ranges::stable_sort(hits, {}, &Hit::at);
  if (hits.size() > max_findings) hits.resize(max_findings);

  const Severity severity = policy.scan == ScanMode::reject ? Severity::error : Severity::warning;
  std::vector<Finding> findings;
  Position position;
  const char* previous = source.data();
  for (const Hit& hit : hits) {
    position = position_after(position, {previous, hit.at});
    previous = hit.at;
    findings.push_back(to_finding(hit, file, position, severity));
  }
  return findings;
}

bool is_code(std::string_view file) {
  return has_scanner(file) || has_extension(file, {".pyc", ".pth", ".so", ".node"});
}

std::vector<Finding> scan_file(const File& file, const PolicySpec& policy) {
  if (policy.scan != ScanMode::reject || !is_code(file.path)) return {};
  return scan_source(file.content, file.path, file.path, policy);
}

std::vector<Finding> scan_request(std::string_view source, const std::vector<File>& files,
                                  const Language& language, const PolicySpec& policy,
                                  Names* session_names) {
  if (policy.scan == ScanMode::off) return {};
  if (policy.scan == ScanMode::warn && !has_scanner(language.file)) return {};
  std::vector<Finding> findings =
      scan_source(source, language.file, language.file, policy, session_names);
  for (const File& file : files) {
    if (findings.size() >= max_findings) break;
    for (Finding& finding : scan_file(file, policy)) findings.push_back(std::move(finding));
  }
  if (findings.size() > max_findings) findings.resize(max_findings);
  return findings;
}

}  // namespace mayfly::scan
