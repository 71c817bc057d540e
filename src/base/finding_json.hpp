#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <vector>

#include "base/json.hpp"
#include "base/text.hpp"
#include "mayfly/finding.hpp"

namespace mayfly {

[[nodiscard]] inline std::string_view to_string(Severity severity) {
  if (severity == Severity::error) return "error";
  if (severity == Severity::warning) return "warning";
  return "note";
}

/// Formats a finding on one line, as a compiler would print it.
[[nodiscard]] inline std::string describe(const Finding& finding) {
  return fmt::format("{}:{}:{}: {}: {} [{} {}]", printable(finding.file), finding.line,
                     finding.column, to_string(finding.severity), finding.message, finding.rule,
                     finding.name);
}

[[nodiscard]] inline Json finding_json(const Finding& finding) {
  Json json;
  json["rule"] = finding.rule;
  json["name"] = finding.name;
  json["severity"] = to_string(finding.severity);
  json["file"] = finding.file;
  json["line"] = finding.line;
  json["column"] = finding.column;
  json["message"] = finding.message;
  json["fix"] = finding.fix;
  return json;
}

[[nodiscard]] inline Json findings_json(const std::vector<Finding>& findings) {
  Json list = Json::array();
  for (const Finding& finding : findings) list.push_back(finding_json(finding));
  return list;
}

}  // namespace mayfly
