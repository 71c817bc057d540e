#pragma once

#include <cstdint>
#include <functional>
#include <stop_token>

#include "mayfly/result.hpp"
#include "runner/job.hpp"
#include "runner/steps.hpp"
#include "sandbox/sandbox.hpp"

namespace mayfly {

/// What a run must know of the sandbox that it is given.
struct RunContext {
  /// An estimate of the memory that is in use before the run.
  std::int64_t memory_in_use = 0;
  /// The session's kernel, if the run is a cell in it.
  const Process* kernel = nullptr;
  /// A request on this ends the run at once. The job's own stop token must follow it.
  std::stop_token abort{};
  /// This is called between a compile step that has succeeded and the run step.
  std::function<Expected<void>()> on_compiled{};
};

struct RunOutcome {
  Expected<void> status;     ///< It fails for mayfly's own errors. The guest's are in the result.
  bool has_started = false;  ///< The guest's code may have run.
  std::int64_t memory_in_use = 0;  ///< The estimate for the next run.
  bool was_signalled = false;      ///< A signal ended the process that the code ran in.
};

/// Executes the steps, and fills in the result. If the sandbox is unfit for more work afterwards,
/// because a program would not stop or was killed for memory, it is abandoned. The same holds if
/// the job's output callback throws.
[[nodiscard]] RunOutcome execute(Sandbox& sandbox, const Job& job, const RunSteps& steps,
                                 const RunContext& context, Result& result);

/// Gives a result its sandbox's id, runtime, image and warnings.
void describe_sandbox(const Sandbox& sandbox, Result& result);

}  // namespace mayfly
