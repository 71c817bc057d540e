#include "lint/team/known.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <utility>

#include "base/crypto.hpp"
#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "lint/paths.hpp"
#include "lint/team/config.hpp"

namespace mayfly::linter {
namespace {

constexpr Bytes max_known_size{64 * mib};
// The file's size bounds these first.
constexpr std::size_t max_known_values = 10'000'000;

Failure invalid_known(const std::string& path, const std::string& cause) {
  return fail("invalid_known_findings", quote(path) + " is no file of known findings: " + cause,
              "Check the path. If the file is damaged, remove it and run --write-known again.");
}

}  // namespace

KnownFindings::KnownFindings(std::string path) : path_(std::move(path)) {}

Expected<KnownFindings> KnownFindings::parse(std::string_view bytes, const std::string& path) {
  const auto text = to_utf8(bytes);
  if (!text) return invalid_known(path, text.error().message);
  const auto json = parse_json(*text, max_known_values);
  if (!json) return invalid_known(path, json.error().message);
  const Json& version = member(*json, "version");
  const Json& findings = member(*json, "known_findings");
  if (!version.is_number() || !findings.is_array()) {
    return invalid_known(path, "it lacks 'version' or the list 'known_findings'");
  }
  if (version != 1) {
    return fail("invalid_known_findings",
                quote(path) + " has version " + dump(version) + ", and this mayfly reads version 1",
                "Upgrade mayfly.");
  }

  KnownFindings known(path);
  for (std::size_t index = 0; index < findings.size(); ++index) {
    const Json& item = findings[index];
    const Key key{text_of(member(item, "file")), text_of(member(item, "rule")),
                  text_of(member(item, "message"))};
    const auto& [file, rule, message] = key;
    const Json& count = member(item, "count");
    const bool has_count = count.is_number_unsigned() && count <= INT32_MAX;
    if (file.empty() || rule.empty() || message.empty() || !has_count) {
      return invalid_known(
          path, fmt::format("finding {} lacks its file, rule, message or count", index + 1));
    }
    // A merge of two branches can list a finding twice.
    std::int64_t& listed = known.counts_[key];
    listed = std::max(listed, count.get<std::int64_t>());
  }
  return known;
}

Expected<KnownFindings> KnownFindings::read(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::exists(path, ignored)) {
    return fail("unreadable_file", "there is no file " + quote(path),
                "Create it with --write-known.");
  }
  if (!std::filesystem::is_regular_file(path, ignored)) {
    return invalid_known(path, "it is no regular file");
  }
  const auto bytes = read_file(path, max_known_size);
  if (!bytes) return failure(bytes);
  return parse(*bytes, path);
}

KnownFindings::Key KnownFindings::key_of(const Finding& finding) const {
  // Standard input has no folder.
  const bool is_file = !finding.file.starts_with('<');
  const std::string file = is_file ? relative_to(folder_of(path_), finding.file) : finding.file;
  return {printable(file), finding.rule, finding.message};
}

void KnownFindings::add_all(const Summary& summary, bool has_baseline) {
  for (const Entry& entry : summary.findings) {
    if (!is_enforced(entry.finding, has_baseline)) ++counts_[key_of(entry.finding)];
  }
}

void KnownFindings::apply(Summary& summary, bool has_baseline) const {
  std::map<Key, std::int64_t> remaining = counts_;
  std::vector<Entry> new_findings;
  for (Entry& entry : summary.findings) {
    const auto found = remaining.find(key_of(entry.finding));
    const bool is_listed = found != remaining.end() && found->second > 0;
    if (is_listed && !is_enforced(entry.finding, has_baseline)) {
      --found->second;
      summary.known.push_back(std::move(entry));
    } else {
      new_findings.push_back(std::move(entry));
    }
  }
  summary.findings = std::move(new_findings);
}

std::string KnownFindings::format() const {
  std::vector<std::string> lines;
  for (const auto& [key, count] : counts_) {
    const auto& [file, rule, message] = key;
    lines.push_back(fmt::format(R"(    {{"file": {}, "rule": {}, "message": {}, "count": {}}})",
                                dump(file), dump(rule), dump(message), count));
  }
  const std::string list = lines.empty() ? "" : "\n" + join(lines, ",\n") + "\n  ";
  return "{\n  \"version\": 1,\n  \"known_findings\": [" + list + "]\n}\n";
}

Expected<void> KnownFindings::write() const {
  // A slip in the command line must not cost the user a Compose file.
  std::error_code error;
  if (std::filesystem::exists(path_, error) && std::filesystem::file_size(path_, error) != 0) {
    if (const auto old = read(path_); !old) return failure(old);
  }
  const std::string text = format();
  if (std::ssize(text) > max_known_size.count) {
    return fail("too_large", "the file of known findings would pass " + format_size(max_known_size),
                "Turn the most frequent rules off, or use --exclude.");
  }
  const std::string target = std::filesystem::weakly_canonical(path_, error);
  const std::string draft = target + "." + random_hex(4);
  if (create_file(draft, text, /*mode=*/0644) && std::rename(draft.c_str(), target.c_str()) == 0) {
    return {};
  }
  const Failure failed = unwritable(path_);
  unlink(draft.c_str());
  return failed;
}

}  // namespace mayfly::linter
