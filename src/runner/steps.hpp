#pragma once

#include <csignal>
#include <memory>
#include <optional>
#include <span>

#include "base/time.hpp"
#include "runner/job.hpp"
#include "sandbox/command.hpp"

/// These functions turn a job into the commands that a sandbox executes. They do no I/O.
namespace mayfly {

/// How a program is stopped when it passes a limit.
struct StopRules {
  int signal = SIGKILL;
  std::optional<Millis> repeat_every{};
  /// How long the program has to end after the first signal. Then the sandbox is given up.
  Millis grace{};
  /// Whether the sandbox is wanted after the run. If so, a stop request stops only the program, and
  /// the files of a program that was stopped get their full time.
  bool keeps_sandbox = false;
  /// If set, the signals are SIGKILL from this long after the first one.
  std::optional<Millis> kill_after{};
};

struct RunSteps {
  std::optional<Command> compile;
  Command run;
  StopRules stop_rules;
  /// The text that the code's upload refers to, where that is not the job's source.
  std::shared_ptr<const std::string> changed_source{};
};

/// The steps in a sandbox that serves only this run.
[[nodiscard]] RunSteps single_run_steps(const Job& job);

/// The same in a sandbox that goes on to run the program again. No files come back.
/// `case_files` are the files that the caller adds for this run.
[[nodiscard]] RunSteps series_steps(const Job& job, std::span<const Upload> case_files);

/// The steps of a program in a session. Other processes live on, and the code's file is temporary.
/// `is_code_path_in_use` and the failure are those of place_session_code.
[[nodiscard]] Expected<RunSteps> session_program_steps(const Job& job, bool is_code_path_in_use);

/// The steps of Python code in a session's kernel, which first drops the given contexts.
[[nodiscard]] RunSteps cell_steps(const Job& job, const Environment& session_env,
                                  wire::Texts dropped_contexts);

/// The steps of JavaScript in the Node.js of the request's context.
[[nodiscard]] RunSteps node_cell_steps(const Job& job, const Environment& session_env,
                                       bool is_new_context);

/// The steps of a Bash program that starts with the state of the request's context, and saves it.
[[nodiscard]] RunSteps bash_context_steps(const Job& job, const Environment& session_env,
                                          bool is_new_context);

/// How long the job's program may run, not counting the compile step.
[[nodiscard]] Millis timeout_of(const Job& job);

}  // namespace mayfly
