#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>

#include "runner/verdict.hpp"
#include "sandbox/sandbox.hpp"

namespace mayfly {

/// A process that runs beside others, while the host keeps its clock and counts its output. This is
/// what a session's process and a container's have in common.
///
/// One thread calls `start` and then `follow`. Once it has started, any thread may call the rest.
class LimitedProcess {
 public:
  /// Gives the reason to kill the process now, if there is one. It is asked ten times a second.
  using Deadlines = std::function<std::optional<std::string>()>;

  struct End {
    Ending ending;
    MemoryKill memory_kill = MemoryKill::no;
    std::string kill_reason{};  ///< It is empty unless the host has killed it for a limit.
    Clock::duration taken{};
  };

  /// `on_output` gets no more than `limits.output` of each stream. The sandbox must outlive this.
  /// Its supervisor has `kill_grace` to report a killed process's exit.
  LimitedProcess(Sandbox& sandbox, const Limits& limits, Millis kill_grace,
                 OutputCallback on_output);

  /// Waits until the process has started, and until its pid is known if the command asks for that.
  [[nodiscard]] Expected<void> start(const Command& command, const std::stop_token& stop);
  /// Passes on the output until the process has ended. The sandbox is given up if a killed process
  /// does not end, and after a stop request.
  [[nodiscard]] End follow(const Deadlines& deadlines, const std::stop_token& stop);

  /// It is 0 if the sandbox has reported none.
  [[nodiscard]] int pid() const { return process_->status().pid; }
  [[nodiscard]] Expected<void> write(std::string_view bytes, const std::stop_token& stop,
                                     Deadline deadline = Deadline::max()) {
    return process_->write(bytes, stop, deadline);
  }
  void close_stdin() { process_->close_stdin(); }
  void resize(const wire::TerminalSize& size) { process_->resize(size); }
  void signal(int number);
  /// Kills the process for a limit, unless it has been killed already.
  void kill(const std::string& reason, Status status);

 private:
  void count_output(Stream stream, std::string_view bytes);
  [[nodiscard]] std::optional<wire::Exit> wait_for_exit(const Deadlines& deadlines,
                                                        const std::stop_token& stop);
  [[nodiscard]] MemoryKill find_memory_kill(const Ending& ending, bool is_stopped);

  Sandbox& sandbox_;
  Limits limits_;
  const Millis kill_grace_;
  const OutputCallback on_output_;
  Deadline started_at_;
  std::unique_ptr<Process> process_;
  // Only the output's callback uses these two, and it is never called twice at once.
  std::int64_t stdout_room_ = limits_.output.count;
  std::int64_t stderr_room_ = limits_.output.count;

  std::mutex mutex_;
  std::optional<Deadline> killed_at_;
  std::optional<Status> passed_limit_;
  std::string kill_reason_;
};

}  // namespace mayfly
