#include "lint/formats.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/finding_json.hpp"
#include "base/text.hpp"

namespace mayfly::linter {
namespace {

template <class Test>
std::string percent_escape(std::string_view text, Test needs_escape) {
  std::string out;
  for (const char letter : text) {
    needs_escape(letter) ? out += fmt::format("%{:02X}", static_cast<unsigned char>(letter))
                         : out += letter;
  }
  return out;
}

// GitHub wants paths from the repository's root, where it runs us.
std::string from_here(const std::string& file) {
  const std::filesystem::path path = std::filesystem::path(file).lexically_normal();
  std::error_code ignored;
  std::string relative =
      path.is_absolute() ? path.lexically_relative(std::filesystem::current_path(ignored)) : path;
  return relative.empty() || relative.starts_with("../") ? path.string() : relative;
}

Json sarif_rule(const Rule& rule) {
  const char* score = rule.in_container == Severity::error     ? "8.0"
                      : rule.in_container == Severity::warning ? "5.0"
                                                               : "2.0";
  return {{"id", rule.id},
          {"name", rule.name},
          {"shortDescription", {{"text", rule.name}}},
          {"fullDescription", {{"text", rule.why}}},
          {"help", {{"text", rule.fix}}},
          {"defaultConfiguration", {{"level", to_string(rule.in_container)}}},
          {"properties", {{"tags", Json::array({"security"})}, {"security-severity", score}}}};
}

Json sarif_result(const Entry& entry) {
  const Finding& found = entry.finding;
  const std::string path = from_here(found.file);
  const std::string uri =
      (path.starts_with('/') ? "file://" : "") + percent_escape(path, [](char letter) {
        return !is_word({&letter, 1}, "/-._~");
      });
  const int end = std::max(found.column, static_cast<int>(count_characters(entry.source_line))) + 1;
  const Json region{{"startLine", found.line},
                    {"startColumn", found.column},
                    {"endLine", found.line},
                    {"endColumn", end}};
  return {
      {"ruleId", found.rule},
      {"level", to_string(found.severity)},
      {"message", {{"text", found.message + ". " + found.fix}}},
      {"locations", Json::array({{{"physicalLocation",
                                   {{"artifactLocation", {{"uri", uri}}}, {"region", region}}}}})}};
}

// One finding a line, so that a large report never exists as one tree.
template <class Convert>
std::string json_list(const std::vector<Entry>& entries, Convert convert) {
  std::string text = "[";
  for (const Entry& entry : entries)
    text.append(text.size() == 1 ? "\n" : ",\n").append(dump(convert(entry)));
  return text + "]";
}

}  // namespace

std::string as_text(const Summary& summary) {
  std::string text;
  text.reserve(summary.findings.size() * 256);
  std::array<int, 3> counts{};
  for (const auto& [found, line, reason] : summary.findings) {
    ++counts.at(static_cast<std::size_t>(found.severity));
    text.append(describe(found)) += '\n';
    if (std::string shown = line; !shown.empty()) {
      std::ranges::replace(shown, '\t', ' ');
      text.append("    ").append(printable(shown)) += '\n';
      text.append(static_cast<std::size_t>(found.column) + 3, ' ') += "^\n";
    }
    text.append("  fix: ").append(found.fix) += '\n';
  }
  return std::move(text) +
         fmt::format("files: {}, errors: {}, warnings: {}, notes: {}, ignored: {}\n",
                     summary.checked.size(), counts[2], counts[1], counts[0],
                     summary.suppressed.size());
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
    const Finding& found = entry.finding;
    text += fmt::format("::{} file={},line={},col={},title={} {}::{}\n",
                        found.severity == Severity::note ? "notice" : to_string(found.severity),
                        escape(from_here(found.file), "%\r\n:,"), found.line, found.column,
                        found.rule, found.name, escape(found.message + ". " + found.fix, "%\r\n"));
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
