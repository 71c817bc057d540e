#include "lint/report/formats.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <unordered_map>
#include <utility>

#include "base/crypto.hpp"
#include "base/finding_json.hpp"
#include "base/text.hpp"

namespace mayfly::linter {
namespace {

template <class Predicate>
std::string percent_escape(std::string_view text, Predicate needs_escape) {
  std::string escaped;
  for (const char letter : text) {
    if (needs_escape(letter)) {
      escaped += fmt::format("%{:02X}", static_cast<unsigned char>(letter));
    } else {
      escaped += letter;
    }
  }
  return escaped;
}

// GitHub wants paths from the repository's root, which is the working folder in a workflow. A file
// outside that folder keeps its absolute path.
std::string relative_to_working_folder(const std::string& file) {
  const std::filesystem::path path = std::filesystem::path(file).lexically_normal();
  if (!path.is_absolute()) return path;
  std::error_code ignored;
  std::string relative = path.lexically_relative(std::filesystem::current_path(ignored));
  if (relative.empty() || relative.starts_with("../")) return path;
  return relative;
}

std::string to_uri(const std::string& path) {
  const auto is_reserved = [](char letter) { return !is_word({&letter, 1}, "/-._~"); };
  const char* const scheme = path.starts_with('/') ? "file://" : "";
  return scheme + percent_escape(path, is_reserved);
}

// GitHub ranks these scores as high, medium and low.
const char* security_score(Severity severity) {
  if (severity == Severity::error) return "8.0";
  if (severity == Severity::warning) return "5.0";
  return "2.0";
}

Json sarif_rule(const Rule& rule) {
  const char* const score = security_score(rule.in_container);
  return {{"id", rule.id},
          {"name", rule.name},
          {"shortDescription", {{"text", rule.name}}},
          {"fullDescription", {{"text", rule.why}}},
          {"help", {{"text", rule.fix}}},
          {"defaultConfiguration", {{"level", to_string(rule.in_container)}}},
          {"properties", {{"tags", Json::array({"security"})}, {"security-severity", score}}}};
}

// Gives each finding an id that stays the same when lines move. Findings that are alike in their
// file, rule and message are told apart by their order.
class Fingerprints {
 public:
  std::string next(const Finding& finding) {
    constexpr std::size_t digits = 16;
    const std::string identity =
        join({relative_to_working_folder(finding.file), finding.rule, finding.message}, "\n");
    const std::string hash = sha256(identity).substr(0, digits);
    return fmt::format("{}:{}", hash, ++counts_[hash]);
  }

 private:
  std::unordered_map<std::string, int> counts_;
};

Json sarif_origin(const Substitution& origin) {
  Json location;
  location["message"]["text"] = origin.variable + " is set here.";
  Json& physical = location["physicalLocation"];
  physical["artifactLocation"]["uri"] = to_uri(relative_to_working_folder(origin.file));
  physical["region"]["startLine"] = origin.at.line;
  return location;
}

Json sarif_result(const Entry& entry, Fingerprints& fingerprints) {
  const Finding& finding = entry.finding;
  // The region runs to the end of the line, and has at least one character.
  const int line_length = static_cast<int>(count_characters(entry.source_line));
  Json location;
  Json& physical = location["physicalLocation"];
  physical["artifactLocation"]["uri"] = to_uri(relative_to_working_folder(finding.file));
  physical["region"] = {{"startLine", finding.line},
                        {"startColumn", finding.column},
                        {"endLine", finding.line},
                        {"endColumn", std::max(finding.column, line_length) + 1}};
  Json result{{"ruleId", finding.rule},
              {"level", to_string(finding.severity)},
              {"message", {{"text", finding.message + ". " + finding.fix}}},
              {"locations", Json::array({std::move(location)})}};
  result["partialFingerprints"]["mayfly/v1"] = fingerprints.next(finding);
  if (entry.set_by && !entry.set_by->file.empty()) {
    result["relatedLocations"].push_back(sarif_origin(*entry.set_by));
  }
  return result;
}

// Writes one entry a line, so that a large report is never in memory as one JSON tree.
template <class Convert>
void append_items(std::string& items, const std::vector<Entry>& entries, Convert convert) {
  for (const Entry& entry : entries) {
    items += items.empty() ? "\n" : ",\n";
    items += dump(convert(entry));
  }
}

std::string json_list(const std::vector<Entry>& entries, Fingerprints& fingerprints) {
  std::string items;
  append_items(items, entries, [&](const Entry& entry) {
    Json json = finding_json(entry.finding);
    json["fingerprint"] = fingerprints.next(entry.finding);
    if (!entry.ignore_reason.empty()) json["reason"] = entry.ignore_reason;
    if (!entry.set_by) return json;
    json["set_by"]["variable"] = entry.set_by->variable;
    if (entry.set_by->file.empty()) return json;
    json["set_by"]["file"] = entry.set_by->file;
    json["set_by"]["line"] = entry.set_by->at.line;
    return json;
  });
  return "[" + items + "]";
}

}  // namespace

std::string as_json(const Summary& summary) {
  Fingerprints fingerprints;
  const std::string known = json_list(summary.known, fingerprints);
  const std::string findings = json_list(summary.findings, fingerprints);
  const std::string suppressed = json_list(summary.suppressed, fingerprints);
  return fmt::format(R"({{"checked":{},"unreadable":{},"skipped":{},"excluded":{},)"
                     R"("suppressed":{},"known":{},"findings":{}}})"
                     "\n",
                     dump(summary.checked), dump(unreadable_files(summary)), dump(summary.skipped),
                     dump(summary.excluded), suppressed, known, findings);
}

std::string as_sarif(const Summary& summary) {
  Json driver{{"name", "mayfly"}, {"version", MAYFLY_VERSION}};
  for (const Rule& rule : rules()) driver["rules"].push_back(sarif_rule(rule));
  Fingerprints fingerprints;
  std::string results;
  append_items(results, summary.known, [&](const Entry& entry) {
    Json result = sarif_result(entry, fingerprints);
    result["suppressions"].push_back({{"kind", "external"}, {"justification", "It is known."}});
    return result;
  });
  append_items(results, summary.findings,
               [&](const Entry& entry) { return sarif_result(entry, fingerprints); });
  return fmt::format(
      R"({{"$schema":"https://json.schemastore.org/sarif-2.1.0.json","version":"2.1.0",)"
      R"("runs":[{{"columnKind":"unicodeCodePoints","tool":{{"driver":{}}},"results":[{}]}}]}})"
      "\n",
      dump(driver), results);
}

std::string as_github(const Summary& summary) {
  const auto escape = [](const std::string& text, std::string_view special) {
    return percent_escape(text, [&](char letter) { return contains(special, {&letter, 1}); });
  };
  std::string text;
  for (const Entry& entry : summary.findings) {
    const Finding& finding = entry.finding;
    const std::string_view level =
        finding.severity == Severity::note ? "notice" : to_string(finding.severity);
    const std::string file = escape(relative_to_working_folder(finding.file), "%\r\n:,");
    const std::string message = escape(finding.message + ". " + finding.fix, "%\r\n");
    text += fmt::format("::{} file={},line={},col={},title={} {}::{}\n", level, file, finding.line,
                        finding.column, finding.rule, finding.name, message);
  }
  return text;
}

std::string explain(const Rule& rule) {
  std::string text = fmt::format(
      "{} {}\n\n{}\n\nSeverity: {} in a policy, {} in Compose and Docker files and scripts.\nFix: "
      "{}\n",
      rule.id, rule.name, rule.why, to_string(rule.in_policy), to_string(rule.in_container),
      rule.fix);
  if (!rule.references.empty()) {
    text += fmt::format("See: {} (CIS Docker Benchmark 1.6.0; OWASP's Docker cheat sheet).\n",
                        rule.references);
  }
  if (can_be_ignored(rule))
    text += fmt::format("To accept it on one line: # mayfly: ignore {} -- the reason\n", rule.name);
  return text;
}

}  // namespace mayfly::linter
