#include "supervisor/fork/template_program.hpp"

#include <fcntl.h>

#include <array>
#include <string>

#include "base/fd.hpp"
#include "base/require.hpp"
#include "base/spawn.hpp"
#include "supervisor/confine.hpp"
#include "supervisor/programs.hpp"
#include "wire/fork_protocol.hpp"

namespace mayfly::supervisor {
namespace {

// Python sets its streams up for the kind of file that they are at its start. Neither an empty pipe
// nor the error stream can seek or is a terminal, and the same holds for the pipes of a run.
void replace_host_streams() {
  const char* const step = "make the template's streams";
  std::array<int, 2> ends{};
  require(pipe2(ends.data(), O_CLOEXEC) == 0, step);
  require(dup2(ends[0], STDIN_FILENO) >= 0, step);
  require(dup2(STDERR_FILENO, STDOUT_FILENO) >= 0, step);
}

// No path of a scratch folder has a colon.
std::string scratch_paths_of(const wire::Confinement& confinement) {
  std::string paths;
  for (const wire::Scratch& scratch : confinement.scratch) paths.append(scratch.path).append(":");
  return paths;
}

}  // namespace

void become_template(const wire::Confinement& confinement) {
  auto spawn = read_message<wire::Spawn>();
  spawn.env.push_back("_MAYFLY_TEMPLATE=" + scratch_paths_of(confinement));
  replace_host_streams();
  confine(confinement, wire::template_capabilities);
  restore_default_signals();
  wire::Texts env = environment_for(spawn);
  execvpe(spawn.argv.front().c_str(), pointers_to(spawn.argv).data(), pointers_to(env).data());
  const std::string cause = strerrordesc_np(errno);
  write_all(STDERR_FILENO, "cannot start " + spawn.argv.front() + ": " + cause + "\n");
  write_all(wire::template_socket_fd, {&wire::template_cannot_fork, 1});
  _exit(1);
}

}  // namespace mayfly::supervisor
