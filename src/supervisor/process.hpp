#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>

#include "supervisor/kernel.hpp"
#include "supervisor/node_kernel.hpp"
#include "supervisor/streams.hpp"
#include "supervisor/tool_calls.hpp"
#include "supervisor/waiting_interpreter.hpp"
#include "supervisor/workspace.hpp"

namespace mayfly::supervisor {

/// One process that the host has asked for: a program, a cell in one of a session's kernels, or a
/// fork of the template. A fork counts as a cell wherever nothing else is said.
class Process {
 public:
  explicit Process(Replies replies) : replies_(replies), streams_(replies) {}
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  /// These follow the frames of the same names. After a fault, the process must be dropped.
  void begin(wire::Begin settings);
  /// If `waiting` is given, it is the program, and nothing has to be started.
  [[nodiscard]] std::optional<wire::Fault> spawn(
      const wire::Spawn& spawn, const std::optional<WaitingInterpreter>& waiting = std::nullopt);
  void add_code(std::string_view bytes) { code_ += bytes; }
  [[nodiscard]] std::optional<wire::Fault> run_cell(std::string_view cell, Kernel& kernel);
  [[nodiscard]] std::optional<wire::Fault> run_fork(Kernel& kernel);
  /// This follows a `spawn` that names a context. It starts the kernel if that has not started.
  [[nodiscard]] std::optional<wire::Fault> run_in_node(const wire::Spawn& spawn,
                                                       std::shared_ptr<NodeKernel> node);
  void signal(int number);
  void answer_tool_call(wire::ToolAnswer answer);

  void watch(PollSet& polls);
  /// Stops the process once it has passed its CPU time. Call it after each poll.
  void check_cpu_time(const Kernel& kernel);
  /// Passes on what no descriptor announces. Call it after each poll.
  void relay();

  /// Tells the host that the program has become the kernel. What it writes from now on is dropped.
  void become_kernel(OutputSink& sink);
  /// Counts what another process has used as this one's.
  void add_usage(const wire::Exit& other);
  void mark_ended(const wire::Exit& exit);
  /// Sends the exit and the changed files. The streams must have been drained.
  void send_exit(bool memory_kill);

  /// A cell has the kernel's process id.
  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] bool is_cell() const { return is_cell_; }
  [[nodiscard]] bool is_node_cell() const { return node_ != nullptr; }
  /// Whether its reports come on a socket that it connects, and not on a pipe.
  [[nodiscard]] bool connects_for_reports() const {
    return settings_.takes_reports && (!is_cell_ || is_fork_);
  }
  [[nodiscard]] bool is_running() const { return pid_ != 0 && !has_ended_; }
  [[nodiscard]] bool has_ended() const { return has_ended_; }
  [[nodiscard]] bool was_killed() const { return was_killed_; }
  [[nodiscard]] const wire::Begin& settings() const { return settings_; }
  [[nodiscard]] Streams& streams() { return streams_; }

 private:
  [[nodiscard]] int open_stdin_file(Fd& guest_end) const;
  [[nodiscard]] int start(const wire::Spawn& spawn,
                          const std::optional<WaitingInterpreter>& waiting);
  [[nodiscard]] std::optional<wire::Fault> start_in(Kernel& kernel, std::string_view settings,
                                                    std::span<Fd> guest_ends);
  [[nodiscard]] bool is_metered() const;
  void announce_start();
  void hear_node();
  void read_from_bootstrap();
  void release_bootstrap();

  Replies replies_;
  Streams streams_;
  wire::Begin settings_;
  bool has_begun_ = false;
  std::optional<WorkspaceChanges> changes_;
  std::string code_;
  std::optional<ToolCalls> tool_calls_;

  pid_t pid_ = 0;
  bool is_cell_ = false;
  bool is_fork_ = false;
  std::shared_ptr<NodeKernel> node_;
  bool awaits_input_ = false;  // A cell in Node starts only once its input is whole.
  Fd bootstrap_;               // a socket to a Python that waits in the bootstrap
  bool bootstrap_is_waiting_ = false;
  bool announced_start_ = false;
  wire::Number earlier_cpu_micros_ = 0;  // what the process had used before the guest's code came
  bool passed_cpu_limit_ = false;

  bool was_killed_ = false;
  bool has_ended_ = false;
  wire::Exit exit_;
};

}  // namespace mayfly::supervisor
