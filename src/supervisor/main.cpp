// PID 1 of every sandbox.
// Usage: supervisor confine    in a container; the first frame says what is left to do
//        supervisor boot       likewise, as a virtual machine's init

#include <sys/prctl.h>

#include <string_view>

#include "base/write_all.hpp"
#include "supervisor/confine.hpp"
#include "supervisor/deadline.hpp"
#include "supervisor/machine.hpp"
#include "supervisor/root.hpp"
#include "supervisor/supervisor.hpp"

namespace mayfly::supervisor {
namespace {

// Returns the sandbox's lifetime in seconds.
wire::Number set_up(bool is_init) {
  if (is_init) machine::boot();
  const wire::Confinement confinement = read_confinement();
  if (is_init) machine::furnish(confinement);
  if (confinement.work == wire::Confinement::root && !enter_root(confinement)) _exit(0);
  confine(confinement);
  return confinement.lifetime_seconds;
}

}  // namespace
}  // namespace mayfly::supervisor

int main(int argc, char** argv) {
  const std::string_view mode = argc == 2 ? argv[1] : "";
  const bool is_init = mode == "boot" && getpid() == 1;
  const bool known_mode = is_init || mode == "confine";
  const auto lifetime = known_mode ? mayfly::supervisor::set_up(is_init) : 0;
  // It kills every process that it can see, which only the first one of a sandbox may do.
  if (getpid() != 1 || !known_mode) {
    mayfly::write_all(STDERR_FILENO, "the supervisor runs only as PID 1 of a sandbox\n");
    return 2;
  }
  // Closes /proc/1/fd and /proc/1/mem to the guest, which has the same uid.
  prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
  mayfly::supervisor::exit_within(lifetime);
  mayfly::supervisor::supervise();
}
