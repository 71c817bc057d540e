#pragma once

#include "cli/grade_flags.hpp"

/// The forms of `mayfly grade`. Each prints its outcome and returns the exit code.
namespace mayfly::cli {

/// Grades one solution on the folder that --cases names.
[[nodiscard]] Expected<int> grade_solution(const GradeFlags& flags, const GradeSettings& settings);

/// Grades a file of requests, or with --problems a file of samples.
[[nodiscard]] Expected<int> grade_batch(const GradeFlags& flags, const GradeSettings& settings);

}  // namespace mayfly::cli
