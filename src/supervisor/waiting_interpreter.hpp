#pragma once

#include <sys/types.h>

#include <span>

#include "base/fd.hpp"
#include "wire/messages.hpp"

namespace mayfly::supervisor {

/// A child that is a copy of a template: a Python that was forked into this sandbox, or restored
/// with it. It has imported its `preload`, and waits for its streams.
struct WaitingInterpreter {
  pid_t pid = 0;
  Fd socket;
  wire::Texts differences{};  ///< See Hello::fork_differences.

  /// Does what `start_program` does, by giving the Python its directory and its descriptors 0 to 3.
  /// With those it goes on as one that has just started.
  [[nodiscard]] int resume(const wire::Spawn& spawn, std::span<const Fd> descriptors,
                           pid_t& started) const;
};

}  // namespace mayfly::supervisor
