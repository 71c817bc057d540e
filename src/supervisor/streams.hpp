#pragma once

#include <poll.h>

#include <array>
#include <span>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "supervisor/link.hpp"

namespace mayfly::supervisor {

/// The supervisor's ends of one run's pipes, which never block: stdin, stdout, stderr, and the
/// reports of Python's results.
class Streams {
 public:
  explicit Streams(Link& link) : link_(link) {}

  /// Makes the first three pipes, or all four, and gives the guest's ends. Returns 0, or an errno.
  [[nodiscard]] int open(std::span<Fd> theirs);
  /// For a program that connects only once it has something to report.
  void report_from(Fd socket);

  void add_input(std::string_view bytes);
  void end_input();

  /// The entries that watch appends go to serve after the poll, before any other call.
  void watch(std::vector<pollfd>& watched) const;
  void serve(std::span<const pollfd> watched);

  /// Sends what has been written so far, and ends the run. What a session's background processes
  /// write later is read and dropped, so that they neither block nor die of it.
  void close();

 private:
  /// Returns whether there may be more to read at once.
  bool relay(std::size_t output);
  void drain(std::size_t output);
  void feed_input();

  Link& link_;
  Fd in_;
  std::array<Fd, 3> outputs_;
  std::vector<Fd> left_over_;
  std::string input_;
  bool input_ended_ = false;
  std::array<char, wire::chunk_size> buffer_{};
};

}  // namespace mayfly::supervisor
