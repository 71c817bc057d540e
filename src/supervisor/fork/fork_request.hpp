#pragma once

#include <span>

#include "base/fd.hpp"
#include "supervisor/waiting_interpreter.hpp"

namespace mayfly::supervisor {

/// Has a template fork a Python into this sandbox, where it becomes this process's child. The other
/// side is preload/template.cpp.
class ForkRequest {
 public:
  /// Asks for a fork into this process's namespaces and cgroups, and closes the template's socket.
  ForkRequest(Fd template_socket, std::span<const Fd> join_files);

  /// Waits until no process with more rights than a guest's is in the sandbox, and compares the
  /// fork with this process, which must be confined. If there is no fork, it says why and exits.
  [[nodiscard]] WaitingInterpreter await_fork();

 private:
  Fd report_;
  Fd streams_;
};

}  // namespace mayfly::supervisor
