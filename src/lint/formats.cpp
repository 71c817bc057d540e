#include "lint/formats.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <utility>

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

Json sarif_result(const Entry& entry) {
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
  return {{"ruleId", finding.rule},
          {"level", to_string(finding.severity)},
          {"message", {{"text", finding.message + ". " + finding.fix}}},
          {"locations", Json::array({std::move(location)})}};
}

// Writes one entry a line, so that a large report is never in memory as one JSON tree.
template <class Convert>
std::string json_list(const std::vector<Entry>& entries, Convert convert) {
  std::string text = "[";
  const char* separator = "\n";
  for (const Entry& entry : entries) {
    text += separator;
    text += dump(convert(entry));
    separator = ",\n";
  }
  text += "]";
  return text;
}

// Appends the source line, and below it a caret that points at the column.
void append_excerpt(std::string& text, std::string line, int column) {
  constexpr std::string_view indent = "    ";
  std::ranges::replace(line, '\t', ' ');
  text.append(indent).append(printable(line)).append("\n");
  text.append(indent.size() + static_cast<std::size_t>(column) - 1, ' ').append("^\n");
}

}  // namespace

std::string as_text(const Summary& summary) {
  constexpr std::size_t typical_entry_size = 256;
  std::string text;
  text.reserve(summary.findings.size() * typical_entry_size);
  int errors = 0;
  int warnings = 0;
  int notes = 0;
  for (const Entry& entry : summary.findings) {
    const Finding& finding = entry.finding;
    if (finding.severity == Severity::error) ++errors;
    if (finding.severity == Severity::warning) ++warnings;
    if (finding.severity == Severity::note) ++notes;
    text.append(describe(finding)).append("\n");
    if (!entry.source_line.empty()) append_excerpt(text, entry.source_line, finding.column);
    text.append("  fix: ").append(finding.fix).append("\n");
  }
  text += fmt::format("files: {}, errors: {}, warnings: {}, notes: {}, ignored: {}\n",
                      summary.checked.size(), errors, warnings, notes, summary.suppressed.size());
  return text;
}

std::string as_json(const Summary& summary) {
  const auto convert = [](const Entry& entry) {
    Json json = finding_json(entry.finding);
    if (!entry.ignore_reason.empty()) json["reason"] = entry.ignore_reason;
    return json;
  };
  return fmt::format("{{\"checked\":{},\"suppressed\":{},\"findings\":{}}}\n",
                     dump(summary.checked), json_list(summary.suppressed, convert),
                     json_list(summary.findings, convert));
}

std::string as_sarif(const Summary& summary) {
  Json driver{{"name", "mayfly"}, {"version", MAYFLY_VERSION}};
  for (const Rule& rule : rules()) driver["rules"].push_back(sarif_rule(rule));
  return fmt::format(
      R"({{"$schema":"https://json.schemastore.org/sarif-2.1.0.json","version":"2.1.0",)"
      R"("runs":[{{"columnKind":"unicodeCodePoints","tool":{{"driver":{}}},"results":{}}}]}})"
      "\n",
      dump(driver), json_list(summary.findings, sarif_result));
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
      "{} {}\n\n{}\n\nSeverity: {} in a policy, {} in Compose and Docker files.\nFix: {}\n",
      rule.id, rule.name, rule.why, to_string(rule.in_policy), to_string(rule.in_container),
      rule.fix);
  if (!rule.references.empty()) {
    text += fmt::format("See: {} (CIS Docker Benchmark 1.6.0; OWASP's Docker cheat sheet).\n",
                        rule.references);
  }
  if (rule.check != nullptr)
    text += fmt::format("To accept it on one line: # mayfly: ignore {} -- the reason\n", rule.name);
  return text;
}

}  // namespace mayfly::linter
