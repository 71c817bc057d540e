#pragma once

#include <string>

#include "base/json.hpp"

namespace mayfly::batch {

/// One task of HumanEval, HumanEval-X or MBPP.
struct Problem {
  std::string name;  ///< The task's id as text.
  std::string language;
  /// Code that every solution gets before its own.
  std::string prelude;
  /// Code that a completion continues. It is empty where the prompt is prose.
  std::string prompt;
  std::string test;
};

/// Reads one object of a problem file. Fails with "invalid_problems".
[[nodiscard]] Expected<Problem> read_problem(const Json& object);

/// Returns a sample's whole solution: its `solution`, or else the prompt and its `completion` or
/// `generation`. Fails with "invalid_request".
[[nodiscard]] Expected<std::string> solution_in(const Json& sample, const Problem& problem);

/// Returns the grade request that tries a whole solution on the problem's test.
[[nodiscard]] Json request_for(const Problem& problem, const std::string& solution);

}  // namespace mayfly::batch
