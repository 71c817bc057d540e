#pragma once

#include <sys/types.h>

#include <span>

#include "base/fd.hpp"
#include "wire/messages.hpp"

namespace mayfly::supervisor {

/// A Python that a template forks into this sandbox, where it becomes the supervisor's child. The
/// other side is preload/template.cpp.
class ForkedInterpreter {
 public:
  /// Asks for a fork into this process's namespaces and cgroups, and closes the template's socket.
  ForkedInterpreter(Fd template_socket, std::span<const Fd> join_files);

  /// Waits until no process with more rights than a guest's is in the sandbox. If the fork has
  /// failed, this process says why on stderr and exits.
  void wait_until_confined();

  /// Lists what the fork does not have in common with this process, which must be confined.
  [[nodiscard]] wire::Texts differences() const;

  /// Does what `start_program` does, by giving the fork its directory and its descriptors 0 to 3.
  /// With those it goes on as a Python that has just started.
  [[nodiscard]] int resume(const wire::Spawn& spawn, std::span<const Fd> descriptors,
                           pid_t& pid) const;

 private:
  Fd report_;
  Fd streams_;
  pid_t pid_ = 0;
};

}  // namespace mayfly::supervisor
