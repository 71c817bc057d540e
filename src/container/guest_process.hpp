#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "container/blueprint.hpp"
#include "container/live_sandbox.hpp"
#include "container/streams.hpp"
#include "runner/verdict.hpp"

namespace mayfly::container {

/// How a container's main process, or an exec, has ended.
struct Outcome {
  int exit_code = 0;
  bool out_of_memory = false;
  std::string error{};  ///< Why mayfly has ended it. It is empty if mayfly has not.
};

/// A container's main process or an exec, from its line in the audit log to its result's line.
/// One thread calls `start` and then `follow`. Once it has started, any thread may call the rest.
class GuestProcess {
 public:
  enum class Role { main, exec };
  /// Gives the reason to kill the process now, if there is one. It is asked ten times a second.
  using Deadlines = std::function<std::optional<std::string>()>;

  /// The blueprint must outlive `start` and `follow`.
  GuestProcess(const Context& context, const Blueprint& blueprint,
               std::shared_ptr<LiveSandbox> live, std::shared_ptr<Streams> streams);
  ~GuestProcess();
  GuestProcess(const GuestProcess&) = delete;
  GuestProcess& operator=(const GuestProcess&) = delete;

  /// Starts the process in the foreground. If the program cannot be found or may not be run, it
  /// fails with "program_missing" or "program_denied".
  [[nodiscard]] Expected<void> start(const ProcessPlan& plan, Role role,
                                     const std::stop_token& stop);
  /// Copies the output to the streams until the process has ended.
  [[nodiscard]] Outcome follow(const Deadlines& deadlines);

  /// A process in the foreground may use the network, and its CPU time is no background work.
  void set_foreground(bool is_foreground);
  [[nodiscard]] bool write(std::string_view bytes, const std::stop_token& stop);
  void close_stdin() { process_->close_stdin(); }
  void resize(TerminalSize size) { process_->resize({size.rows, size.columns}); }
  void signal(int number);
  /// Kills the process for a limit. The reason becomes the outcome's error.
  void kill(const std::string& reason, Status status = Status::timeout);

 private:
  [[nodiscard]] Expected<void> record_start(const ProcessPlan& plan, Role role);
  [[nodiscard]] Expected<void> spawn(const ProcessPlan& plan, Role role,
                                     const std::stop_token& stop);
  void keep_output(Stream stream, std::string_view bytes);
  [[nodiscard]] std::optional<wire::Exit> wait_for_exit(const Deadlines& deadlines);
  [[nodiscard]] MemoryKill find_memory_kill(const Ending& ending);
  [[nodiscard]] Outcome judge(const std::optional<wire::Exit>& exit);

  const Context& context_;
  const Blueprint& blueprint_;
  const std::shared_ptr<LiveSandbox> live_;
  const std::shared_ptr<Streams> streams_;
  std::string id_;
  Deadline started_at_;
  std::unique_ptr<Process> process_;

  std::mutex mutex_;
  Result result_;
  bool has_ended_ = false;
  std::optional<service::Claim> foreground_call_;
  std::optional<Deadline> killed_at_;
  std::optional<Status> passed_limit_;
  std::string kill_reason_;
};

}  // namespace mayfly::container
