#pragma once

#include <array>
#include <chrono>
#include <span>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "supervisor/link.hpp"
#include "supervisor/poll_set.hpp"
#include "supervisor/shared_output.hpp"
#include "wire/messages.hpp"

namespace mayfly::supervisor {

/// Gives a second descriptor for the same file.
[[nodiscard]] Fd duplicate(const Fd& fd);
/// Reads from a pipe once, and drops the bytes. Returns false at the pipe's end.
[[nodiscard]] bool discard_output(int pipe);

/// Reads and drops what background processes write to the pipes of a process that has ended.
/// Without a reader they would block, or die of SIGPIPE.
class OutputSink {
 public:
  void add(Fd pipe);
  void watch(PollSet& polls);

 private:
  std::vector<Fd> pipes_;
};

/// The supervisor's ends of one process's pipes: stdin, stdout, stderr, and Python's reports. They
/// never block. Output is read only while the process's window has room.
class Streams {
 public:
  explicit Streams(Replies replies) : replies_(replies) {}

  /// Makes the first three pipes or all four, and gives the guest's ends. Returns 0, or an errno.
  [[nodiscard]] int open(std::span<Fd> guest_ends);
  /// Makes a terminal in place of the three pipes, and gives the guest's end three times.
  [[nodiscard]] int open_terminal(std::span<Fd> guest_ends, const wire::TerminalSize& size);
  /// Uses a file for stdin and three output pipes that outlive the process. Returns 0, or an errno.
  [[nodiscard]] int borrow(const Fd& stdin_file, std::span<const Fd, 3> pipes);
  /// This does nothing if there is no terminal.
  void resize(const wire::TerminalSize& size);
  /// Takes a report from a socket. A program connects one for each, and waits until it is closed.
  void read_reports_from(Fd socket);
  /// Takes the buffer if it belongs to this stdout. Returns whether it does.
  [[nodiscard]] bool adopt(SharedOutput& buffer);

  void add_input(std::string_view bytes);
  void end_input();
  [[nodiscard]] bool is_input_closed() const { return !stdin_; }
  /// The host has taken this much of the window.
  void add_credit(std::size_t amount);

  void watch(PollSet& polls);
  /// Sends what is in the shared buffers, which no descriptor announces. Returns false if the
  /// window filled up first.
  bool relay_buffers();

  /// Sends as many of the bytes as the window has room for, and returns their number.
  [[nodiscard]] std::size_t send_within_window(wire::Type type, std::string_view bytes);

  /// Sends what the process wrote before it ended. Returns false if the window filled up first, in
  /// which case it must be called again.
  [[nodiscard]] bool drain();
  /// Gives the output pipes that are still open to the sink, unless they are borrowed.
  void close(OutputSink& sink);

 private:
  using Clock = std::chrono::steady_clock;

  // A pipe can hold 1 MiB at most. Reading no more than that after the end keeps a background
  // process that goes on writing from holding up the exit.
  static constexpr std::size_t max_drained = std::size_t{1024} * 1024;
  // Each of a program's threads waits for at most one.
  static constexpr std::size_t max_waiting_reports = 256;

  struct Output {
    wire::Type type;
    Fd pipe{};
    std::size_t left_to_drain = max_drained;
  };

  [[nodiscard]] bool has_credit() const { return credit_ > wire::output_frame_overhead; }
  /// Sends one frame of output, and returns its size. It returns 0 if there is none now.
  std::size_t relay(Output& output);
  [[nodiscard]] std::size_t frame_room() const;
  void send_output(wire::Type type, std::string_view bytes);
  [[nodiscard]] bool drain(Output& output);
  void switch_reports();
  void write_input();

  Replies replies_;
  Fd terminal_;  // It stays open until the process ends, because closing it would send SIGHUP.
  Fd stdin_;
  std::string unwritten_input_;
  bool input_ended_ = false;
  std::array<Output, 3> outputs_{{{wire::Type::out}, {wire::Type::err}, {wire::Type::report}}};
  bool is_borrowed_ = false;
  std::vector<Fd> waiting_reports_;
  std::size_t credit_ = wire::output_window;
  std::vector<SharedOutput> buffers_;
  Clock::time_point last_output_;
  int small_reads_ = 0;  // in a row, and with no input between them
};

}  // namespace mayfly::supervisor
