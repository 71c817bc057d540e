#pragma once

#include <string_view>
#include <vector>

#include "base/json.hpp"
#include "mayfly/finding.hpp"

namespace mayfly {

[[nodiscard]] inline std::string_view to_string(Severity severity) {
  return severity == Severity::error ? "error" : severity == Severity::warning ? "warning" : "note";
}

[[nodiscard]] inline Json findings_json(const std::vector<Finding>& findings) {
  Json list = Json::array();
  for (const Finding& finding : findings) {
    list.push_back({{"rule", finding.rule},
                    {"name", finding.name},
                    {"severity", to_string(finding.severity)},
                    {"file", finding.file},
                    {"line", finding.line},
                    {"column", finding.column},
                    {"message", finding.message},
                    {"fix", finding.fix}});
  }
  return list;
}

}  // namespace mayfly
