#include "supervisor/checkpoint.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include <array>
#include <utility>

#include "base/require.hpp"
#include "supervisor/confine.hpp"
#include "supervisor/programs.hpp"
#include "supervisor/supervisor.hpp"

namespace mayfly::supervisor {
namespace {

// Until it is restored, the Python has an empty stdin and prints to the error stream. Like the
// pipes of a run, neither can seek or is a terminal. python/_mayfly/checkpoint.py is the other
// side.
WaitingInterpreter start_python(wire::Spawn spawn) {
  const char* const step = "make the interpreter's streams";
  std::array<int, 2> input{};
  require(pipe2(input.data(), O_CLOEXEC) == 0, step);
  const Fd unused_end(input[1]);
  std::array<int, 2> control{};
  require(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, control.data()) == 0, step);
  const std::array descriptors{Fd(input[0]), Fd(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0)),
                               Fd(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0)), Fd(control[1])};

  WaitingInterpreter python{.socket = Fd(control[0])};
  spawn.env.emplace_back("_MAYFLY_CHECKPOINT=1");
  errno = start_program(spawn, descriptors, python.pid);
  require(errno == 0, "start " + spawn.argv.front());
  return python;
}

}  // namespace

void supervise_after_restore() {
  WaitingInterpreter python = start_python(read_message<wire::Spawn>());
  char is_ready = 0;
  if (read(python.socket.get(), &is_ready, 1) != 1) _exit(1);
  require(write_all(STDOUT_FILENO, {&is_ready, 1}), "answer the host");
  supervise(read_message<wire::Confinement>().lifetime_seconds, std::move(python));
}

}  // namespace mayfly::supervisor
