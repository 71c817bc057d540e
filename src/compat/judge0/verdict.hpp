#pragma once

#include <string>

#include "base/json.hpp"
#include "mayfly/result.hpp"

namespace mayfly::compat::judge0 {

/// What a submission says about how its output is judged.
struct Expectation {
  Json output;  ///< Null accepts any output.
  bool includes_stderr = false;
};

[[nodiscard]] Expectation expectation_of(const Json& record);

/// The fields of a record that the end of its run sets. `merged_output` is both streams in the
/// order in which they came; it is needed only if the expectation includes stderr.
[[nodiscard]] Json verdict_fields(const Expectation& expected, const Expected<Result>& result,
                                  const std::string& merged_output);

}  // namespace mayfly::compat::judge0
