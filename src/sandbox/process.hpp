#pragma once

#include <deque>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>

#include "mayfly/error.hpp"
#include "plan/sandbox_spec.hpp"
#include "sandbox/channel.hpp"
#include "sandbox/command.hpp"
#include "sandbox/file_receiver.hpp"

namespace mayfly {

/// What the supervisor has told of a process. Once guest code has started, any of it may be forged.
struct ProcessStatus {
  std::optional<wire::Ready> ready;  ///< An interpreter waits for its code.
  bool has_started = false;          ///< The guest's code may have run.
  int pid = 0;  ///< It comes only if the command asks for it, and only names the process.
  bool passed_cpu_limit = false;
  /// It is set only once all output has been given to the callbacks.
  std::optional<wire::Exit> exit;
  std::optional<Error> start_error;
};

/// One process in a sandbox, with its own stdin, output and flow control. Sandbox::exec makes it.
///
/// Output reaches the callbacks during `write`, `wait` and `advance`. While nobody calls them, up
/// to wire::output_window bytes are held, and then this process blocks. The others go on.
///
/// Thread-safe. It must not outlive its sandbox. The destructor kills a process that still runs.
class Process {
 public:
  Process(Channel& channel, const SandboxSpec& spec);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  /// Waits until the bytes are on their way to stdin. Fails with "stdin_closed" if the process has
  /// closed its stdin or has ended, and with "stdin_blocked" at the deadline. Up to
  /// wire::chunk_size bytes go whole or not at all.
  [[nodiscard]] Expected<void> write(std::string_view bytes, const std::stop_token& stop,
                                     Deadline deadline = Deadline::max());
  /// Closes stdin after what has been written.
  void close_stdin();
  /// Signals the process's group. It does nothing once the process has ended.
  void signal(int number);
  /// Passes a tool's answer on. It never waits, and does nothing once the process has ended.
  void answer_tool_call(wire::ToolAnswer answer);
  /// Sets the size of the process's terminal, if it has one.
  void resize(const wire::TerminalSize& size);

  /// Waits for the next news of the process, for a caller that keeps its own clock. The descriptor
  /// of the limits is watched only while stdin has room for wire::chunk_size more bytes.
  [[nodiscard]] WaitEnd advance(const WaitLimits& limits);
  /// Sends at most wire::chunk_size bytes to stdin after `advance` has given `fd_readable`. It
  /// never waits.
  void queue_input(std::string bytes);
  [[nodiscard]] ProcessStatus status() const;
  /// Whether its exit has arrived, even if some output is still held.
  [[nodiscard]] bool has_ended() const;

  /// If the command asked for the changed files, they follow the exit. This waits for the last one.
  [[nodiscard]] WaitEnd wait_for_changes(const WaitLimits& limits);
  /// Moves out those that have arrived.
  [[nodiscard]] CollectedFiles take_changes();

  /// Replaces the callbacks. No other call may be under way.
  void set_callbacks(Callbacks callbacks);

 private:
  friend class Sandbox;

  struct Chunk {
    wire::Type type;
    std::string bytes;
  };

  /// Starts a Python that waits in its bootstrap. A later `start` gives it its files and releases
  /// it.
  void start_ahead(const wire::Spawn& interpreter);
  [[nodiscard]] WaitEnd start(const Command& command, const WaitLimits& limits);
  void send_program(const Command& command);

  // The caller of each of these holds the channel's lock.
  [[nodiscard]] bool receive(const wire::Frame& frame);
  [[nodiscard]] bool receive_output(const wire::Frame& frame);
  [[nodiscard]] bool receive_input_taken(std::string_view payload);
  [[nodiscard]] bool receive_pid(std::string_view payload);
  [[nodiscard]] bool receive_exit(std::string_view payload);
  [[nodiscard]] bool receive_fault(std::string_view payload);
  [[nodiscard]] bool has_room_for_input();
  [[nodiscard]] bool can_send_input();
  void send_input();
  [[nodiscard]] bool can_deliver_output() const;
  void deliver_output(Channel::Lock& lock);
  void acknowledge(const std::deque<Chunk>& chunks);
  [[nodiscard]] bool is_over() const;
  [[nodiscard]] WaitEnd step(Channel::Lock& lock, const std::function<bool()>& condition,
                             const WaitLimits& limits);

  Channel& channel_;
  const SandboxSpec& spec_;
  wire::Id id_ = wire::sandbox_id;
  std::mutex writer_;  // lets one thread at a time into `write`

  // The channel's lock guards all that follows.
  Callbacks callbacks_;
  bool started_ahead_ = false;
  ProcessStatus status_;
  std::uint64_t frames_received_ = 0;
  std::uint64_t frames_reported_ = 0;  // how many had arrived when `advance` last returned
  std::optional<FileReceiver> changes_;

  std::string_view unsent_input_;
  std::size_t input_in_flight_ = 0;  // sent, and not yet taken by the process
  bool wants_stdin_closed_ = false;
  bool stdin_is_closed_ = false;

  std::deque<Chunk> output_;
  bool is_delivering_ = false;
  std::size_t window_used_ = 0;
  std::size_t window_to_return_ = 0;  // the part of that which the callbacks have had
};

}  // namespace mayfly
