#pragma once

#include "base/json.hpp"
#include "mayfly/grade.hpp"

namespace mayfly::grading {

/// Moves a grade request out of a value that parse_exact_json has read. Fails as
/// parse_grade_request does.
[[nodiscard]] Expected<GradeRequest> take_grade_request(Json& root);

[[nodiscard]] Json grade_json(const Grade& grade);
/// Returns every JSON field of a case's result except its streams and its message.
[[nodiscard]] Json case_summary(const CaseResult& result);

[[nodiscard]] std::string_view name_of(Comparison comparison);

}  // namespace mayfly::grading
