#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runner/execution.hpp"
#include "runner/runner_parts.hpp"

namespace mayfly {

/// Runs one program many times, for one owner. It is compiled once, and the runs share a sandbox
/// for as long as that can be made clean between them. Each run is a new process, and finds only
/// the program's own files. One thread uses a series.
///
/// All its jobs must have the same language and variables. Jobs with the same source must have the
/// same files, apart from their `Extras`.
class Series {
 public:
  /// What one run gets beside its job.
  struct Extras {
    std::vector<Upload> files{};
    wire::Texts env{};  ///< A Python does not get these.
  };

  /// `runs` is the most that there will be. If there are several, or one has an input, a Python is
  /// started once and forks for each. It imports `imports` first.
  Series(RunnerParts parts, std::size_t runs, wire::Texts imports = {});
  ~Series() { release_sandbox(); }
  Series(const Series&) = delete;
  Series& operator=(const Series&) = delete;

  /// Runs the request as Runner::run does, with its check, scan and audit records. No files return.
  [[nodiscard]] Expected<Result> run(const Request& request, const OutputCallback& on_output,
                                     const std::stop_token& stop);
  /// Runs a job that has passed those, and fills in the result.
  [[nodiscard]] Expected<void> execute_job(const Job& job, const Extras& extras, Result& result);
  /// Reads a file that the last run has left. That run must have succeeded.
  [[nodiscard]] Expected<std::string> read_file(const std::string& path, Bytes limit,
                                                const std::stop_token& stop);
  /// How long the last run's program took, without its sandbox's start and its compile step.
  [[nodiscard]] double last_wall_ms() const { return last_wall_ms_; }

  /// Lets the sandbox go. The next run takes a new one, and is not compiled again.
  void release_sandbox();

 private:
  /// What the compile step made of a source.
  struct Build {
    std::string source;
    Snapshot files{};
    std::optional<std::string> compiler_output{};
    std::optional<Result> failure{};
  };

  [[nodiscard]] bool make_clean(const std::stop_token& stop);
  [[nodiscard]] Expected<void> take_sandbox(const Job& job);
  [[nodiscard]] RunOutcome run_in_sandbox(const Job& job, const Extras& extras, Result& result);
  [[nodiscard]] Expected<void> save_build(const Job& job, const Command& run, const Result& result);
  [[nodiscard]] bool has_template_for(const Job& job, const Command& run);

  const RunnerParts parts_;
  const std::size_t runs_;
  const wire::Texts imports_;
  bool can_fork_ = true;
  std::optional<Build> build_;
  double last_wall_ms_ = 0;

  std::unique_ptr<Pool::Loan> loan_;
  std::unique_ptr<Process> template_;
  Deadline last_start_;  // No run starts in the sandbox after this.
  bool has_clean_end_ = false;
};

}  // namespace mayfly
