// The supervisor is PID 1 of every sandbox. Its first frame says how it must confine itself.
// Usage: supervisor confine    in a container
//        supervisor boot       as a virtual machine's init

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

// The supervisor kills every process that it can see, which is safe only for a sandbox's PID 1.
[[noreturn]] void refuse_to_run() {
  write_all(STDERR_FILENO, "the supervisor runs only as PID 1 of a sandbox\n");
  _exit(2);
}

// Sets the sandbox up as the host's first frame asks, and returns that frame.
wire::Confinement set_up_sandbox(bool is_machine_init) {
  if (is_machine_init) machine::boot();
  wire::Confinement confinement = read_confinement();
  if (is_machine_init) machine::mount_root_and_join_cgroup(confinement);
  if (confinement.work == wire::Confinement::root) fork_into_sandbox_root(confinement);
  confine(confinement);
  return confinement;
}

}  // namespace
}  // namespace mayfly::supervisor

int main(int argc, char** argv) {
  using namespace mayfly::supervisor;
  const std::string_view mode = argc == 2 ? argv[1] : "";
  const bool is_machine_init = mode == "boot" && getpid() == 1;
  if (!is_machine_init && mode != "confine") refuse_to_run();

  const auto lifetime_seconds = set_up_sandbox(is_machine_init).lifetime_seconds;
  // This check comes after the set-up, which may have made a new PID namespace.
  if (getpid() != 1) refuse_to_run();
  // The guest has the same uid, so it could otherwise open /proc/1/fd and /proc/1/mem.
  prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
  exit_within(lifetime_seconds);
  supervise();
}
