#pragma once

#include <optional>
#include <string>

#include "mayfly/error.hpp"
#include "mayfly/grade.hpp"
#include "mayfly/result.hpp"

/// These functions decide verdicts from what the host has seen. They do no I/O.
namespace mayfly::grading {

struct Judgement {
  Verdict verdict = Verdict::accepted;
  std::string message{};
};

/// Judges a case whose program did not exit with 0 within its limits.
[[nodiscard]] Judgement judge_failed_run(const Case& given, const Result& result);

/// Judges a case whose program did. `answer` is the content of its answer file, or the error of
/// reading that. It is ignored for a case that is judged by its output.
[[nodiscard]] Judgement judge_answer(const Case& given, const GradeRequest& request,
                                     const Result& result, const Expected<std::string>& answer);

/// Judges a case by its checker's run. Fails with "checker_failed" if the checker gave no opinion.
[[nodiscard]] Expected<Judgement> judge_by_checker(const Result& checker);

/// Fills in all of a case's result but its name.
void record(Judgement judgement, const Result& result, CaseResult& recorded);

}  // namespace mayfly::grading
