#pragma once

#include "mayfly/grade.hpp"

namespace mayfly::grading {

/// How a case tries a solution.
enum class Form { output, call, test };

[[nodiscard]] inline Form form_of(const Case& given) {
  if (!given.call.empty()) return Form::call;
  return given.test.empty() ? Form::output : Form::test;
}

}  // namespace mayfly::grading
