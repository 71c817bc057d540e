#pragma once

#include <cstddef>

#include "base/units.hpp"
#include "mayfly/grade.hpp"
#include "policy/spec.hpp"

namespace mayfly::grading {

constexpr std::size_t max_cases = 10'000;
/// The limit on one case's input, arguments and expected answer together.
constexpr Bytes max_case_size{64 * mib};
/// The limit on the values in one grade request's JSON. Each number in `arguments` is one.
constexpr std::size_t max_json_values = 2'000'000;
/// A failing case has this much of each stream, and of a checker's message.
constexpr Bytes excerpt_size{4 * kib};

/// Returns the request that runs a checker. It has the policy's limits, and no network.
[[nodiscard]] Request request_of(const Checker& checker);

/// Refuses a grade request that is malformed, or that asks for more than the policy gives.
[[nodiscard]] Expected<void> check_grade(const GradeRequest& request, const PolicySpec& policy);

}  // namespace mayfly::grading
