#pragma once

#include <string>
#include <vector>

#include "base/json.hpp"

namespace mayfly::batch {

/// Returns the lines that show a grade to a person: one for each case, the output of the first
/// failing cases, and the verdict last. They are safe to print on a terminal.
[[nodiscard]] std::vector<std::string> grade_report(const Json& grade);

}  // namespace mayfly::batch
