#include "keeper/start.hpp"

#include <sched.h>
#include <sys/stat.h>

#include "base/kernel_files.hpp"
#include "base/require.hpp"
#include "base/spawn.hpp"
#include "keeper/mounts.hpp"

namespace mayfly::keeper {
namespace {

// The runtime's stdout is its console, and so belongs with its errors.
void leave_frames_stream() {
  const Fd null(open("/dev/null", O_RDONLY | O_CLOEXEC));
  require(dup2(null.get(), STDIN_FILENO) >= 0, "open /dev/null");
  dup2(STDERR_FILENO, STDOUT_FILENO);
}

void prepare_for_jailer(const wire::Start& command) {
  leave_frames_stream();
  umask(022);
  require(unshare(CLONE_NEWNET | CLONE_NEWIPC) == 0, "make the jail's namespaces");
  mount_jail(command.jail, command.jail_files);
}

void unblock_signals() {
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

// A guest must not inherit a service's protection from the OOM killer.
void drop_oom_protection() {
  const char* const score = "/proc/self/oom_score_adj";
  if (read_small_file(score).starts_with('-')) write_small_file(score, "0");
}

}  // namespace

pid_t start(wire::Start command) {
  const pid_t child = fork();
  if (child < 0) return 0;
  if (child > 0) return child;

  setsid();
  unblock_signals();
  drop_oom_protection();
  if (!command.layers.empty()) mount_overlay_root(command.layers);
  if (!command.jail.empty()) prepare_for_jailer(command);
  for (const std::string& file : command.joins)
    require(write_small_file(file, "0"), "join " + file);
  execv(command.argv[0].c_str(), pointers_to(command.argv).data());
  // execv returns only if it failed, and `require` then exits.
  require(false, "start " + command.argv[0]);
  return 0;
}

}  // namespace mayfly::keeper
