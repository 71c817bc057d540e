#include "supervisor/children.hpp"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <ctime>
#include <string>

#include "base/kernel_files.hpp"

namespace mayfly::supervisor {
namespace {

wire::Number to_micros(const timeval& time) { return time.tv_sec * 1'000'000 + time.tv_usec; }

}  // namespace

std::optional<EndedChild> reap_child(Wait wait) {
  int status = 0;
  rusage usage{};
  const pid_t pid = wait4(-1, &status, __WALL | (wait == Wait::yes ? 0 : WNOHANG), &usage);
  if (pid <= 0) return std::nullopt;
  return EndedChild{pid,
                    {.code = WIFEXITED(status) ? WEXITSTATUS(status) : 0,
                     .signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0,
                     .cpu_micros = to_micros(usage.ru_utime) + to_micros(usage.ru_stime),
                     .peak_memory = usage.ru_maxrss * 1024}};
}

bool has_children() {
  siginfo_t ignored{};
  return waitid(P_ALL, 0, &ignored, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

void signal_group(pid_t leader, int signal) {
  if (getpgid(leader) != leader) kill(leader, signal);
  kill(-leader, signal);
}

void kill_all() { kill(-1, SIGKILL); }

wire::Number cpu_micros_of(pid_t pid) {
  clockid_t clock{};
  timespec time{};
  if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0) return 0;
  return time.tv_sec * 1'000'000 + time.tv_nsec / 1000;
}

wire::Number memory_of(pid_t pid) {
  // The second number in this file is the resident size, in pages.
  const std::string pages = read_small_file("/proc/" + std::to_string(pid) + "/statm");
  const std::size_t space = pages.find(' ');
  if (space == std::string::npos) return 0;
  return std::strtol(&pages[space], nullptr, 10) * sysconf(_SC_PAGESIZE);
}

}  // namespace mayfly::supervisor
