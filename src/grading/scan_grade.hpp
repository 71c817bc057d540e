#pragma once

#include <vector>

#include "mayfly/grade.hpp"
#include "policy/spec.hpp"

namespace mayfly::grading {

/// Scans all the code that a checked grade request would run: the solution and its files, each test
/// and call, and the checker. It stops soon after the first 100 findings.
[[nodiscard]] std::vector<Finding> scan_grade(const GradeRequest& request,
                                              const PolicySpec& policy);

}  // namespace mayfly::grading
