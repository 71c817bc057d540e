#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include "mayfly/result.hpp"
#include "runner/reports.hpp"
#include "runner/steps.hpp"
#include "runner/verdict.hpp"
#include "sandbox/sandbox.hpp"

namespace mayfly {

enum class Step { compile, run };

/// Runs one step of a job. It keeps the clock, counts the output, and stops the program at a limit.
/// The output, the wall time and the files go into the result. One thread uses it.
class StepMonitor {
 public:
  /// A request on `abort` ends the step at once, even where the rules keep the sandbox.
  StepMonitor(Sandbox& sandbox, const Job& job, const StopRules& rules, std::stop_token abort,
              Result& result);

  /// Starts the command, and follows it until it has exited or the sandbox is given up.
  [[nodiscard]] Expected<void> run(Step step, const Command& command, Millis timeout);
  /// Takes the files that the program has changed. Call it only after an exit.
  [[nodiscard]] Expected<void> collect_files();

  [[nodiscard]] const Ending& ending() const { return ending_; }
  /// Whether the guest's code may have run.
  [[nodiscard]] bool has_started() const { return has_started_; }

 private:
  [[nodiscard]] Expected<void> follow(Millis timeout);
  void keep_output(Stream stream, std::string_view bytes);
  void begin_stopping();
  void signal_if_due();
  void end_tool_calls_if_due();
  [[nodiscard]] const std::stop_token& stop_token() const;
  [[nodiscard]] bool must_give_up() const;

  Sandbox& sandbox_;
  const Job& job_;
  const StopRules& rules_;
  const std::stop_token abort_;
  Result& result_;
  Reports reports_{result_};
  Ending ending_;
  bool has_started_ = false;
  Deadline started_at_;
  Deadline deadline_;
  Deadline stopped_at_;
  Deadline next_signal_ = Deadline::max();
  ToolBroker* tools_ = nullptr;  // It is null unless this step may call tools.
  Deadline tools_deadline_ = Deadline::max();
  std::unique_ptr<Process> process_;
};

}  // namespace mayfly
