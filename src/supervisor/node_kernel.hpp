#pragma once

#include <array>

#include "base/fd.hpp"
#include "supervisor/kernel.hpp"
#include "supervisor/poll_set.hpp"
#include "supervisor/streams.hpp"
#include "wire/messages.hpp"

namespace mayfly::supervisor {

/// The Node.js that keeps the variables of one context; node/kernel.js is its program.
///
/// Node cannot take new descriptors for each cell, as Python does. So it keeps one set of pipes,
/// which each cell borrows. Its stdin is a file in memory, which is filled before a cell starts.
class NodeKernel {
 public:
  /// Returns 0, or an errno.
  [[nodiscard]] int start(const wire::Spawn& spawn);
  [[nodiscard]] Kernel& kernel() { return kernel_; }

  /// Lets a cell's streams fill stdin and read the pipes. Returns 0, or an errno.
  [[nodiscard]] int lend_to(Streams& streams);
  /// Starts the cell, once its input is whole.
  void run(std::string_view cell);
  /// Frees the cell's input. Until the next cell, what Node writes is dropped.
  void take_back();

  void watch(PollSet& polls);

 private:
  Kernel kernel_;
  Fd stdin_file_;
  std::array<Fd, 3> outputs_;  // stdout, stderr and the reports
  bool is_lent_ = false;
};

}  // namespace mayfly::supervisor
