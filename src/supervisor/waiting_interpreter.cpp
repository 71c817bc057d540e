#include "supervisor/waiting_interpreter.hpp"

#include <sys/wait.h>

#include <cerrno>
#include <csignal>
#include <string>

#include "supervisor/programs.hpp"
#include "supervisor/send_descriptors.hpp"

namespace mayfly::supervisor {

int WaitingInterpreter::resume(const wire::Spawn& spawn, std::span<const Fd> descriptors,
                               pid_t& started) const {
  std::string directory = spawn.directory.empty() ? "/workspace" : spawn.directory;
  if (access((directory + "/.").c_str(), X_OK) != 0) return errno;
  if (send_descriptors(socket, directory, descriptors) > 0) {
    started = pid;
    return 0;
  }
  if (errno != ETOOMANYREFS) return errno;
  // The kernel bounds the descriptors on their way for each user, and other guests can use that up.
  kill(pid, SIGKILL);
  waitpid(pid, nullptr, 0);
  return start_program(spawn, descriptors, started);
}

}  // namespace mayfly::supervisor
