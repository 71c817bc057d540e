// The supervisor is PID 1 of every sandbox. Its first frame says how it must confine itself.
// Usage: supervisor confine    in a container
//        supervisor boot LINK  as a virtual machine's init
//        supervisor start      as the starter of `runtime: fork`, which forks supervisors

#include <cstring>
#include <string_view>

#include "base/write_all.hpp"
#include "supervisor/checkpoint.hpp"
#include "supervisor/confine.hpp"
#include "supervisor/fork/starter.hpp"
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
  auto confinement = read_message<wire::Confinement>();
  if (is_machine_init) machine::mount_root_and_join_cgroup(confinement);
  if (confinement.work == wire::Confinement::root) fork_into_sandbox_root(confinement);
  confine(confinement);
  return confinement;
}

// A guest can read the command line of its PID 1, which must not show a folder of the host.
void hide_own_path(char* path) {
  const std::size_t size = std::strlen(path);
  std::strncpy(path, "supervisor", size);
}

}  // namespace
}  // namespace mayfly::supervisor

int main(int argc, char** argv) {
  using namespace mayfly::supervisor;
  const std::string_view mode = argc >= 2 ? argv[1] : "";
  if (mode == "start") {
    hide_own_path(argv[0]);
    run_starter();
  }
  const bool is_machine_init = mode == "boot" && argc == 3 && getpid() == 1;
  if (!is_machine_init && mode != "confine") refuse_to_run();

  if (is_machine_init) machine::boot(argv[2]);
  const auto confinement = set_up_sandbox(is_machine_init);
  // This check comes after the set-up, which may have made a new PID namespace.
  if (getpid() != 1) refuse_to_run();
  if (confinement.awaits_restore) supervise_after_restore();
  supervise(confinement.lifetime_seconds);
}
