#pragma once

#include <string>

#include "base/fail.hpp"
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

/// These judge a case whose program did. `answer` is the content of its answer file, or the error
/// of reading that. An error that is no fault of the solution's is passed on.
[[nodiscard]] Judgement judge_output(const Case& given, const GradeRequest& request,
                                     const Result& result);
[[nodiscard]] Expected<Judgement> judge_answer(const Case& given, const GradeRequest& request,
                                               const Expected<std::string>& answer);

/// Whether a checker has passed a limit, or did not compile or load. The output that it was given
/// can cause this too.
[[nodiscard]] bool seems_broken(const Result& checker);
[[nodiscard]] Failure checker_failed(const Result& checker);
[[nodiscard]] Judgement judge_by_checker(const Result& checker);

/// Fills in all of a case's result but its name.
void record(Judgement judgement, const Result& result, CaseResult& recorded);

}  // namespace mayfly::grading
