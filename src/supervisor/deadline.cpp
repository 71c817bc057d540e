#include "supervisor/deadline.hpp"

#include <sys/signalfd.h>

#include <atomic>
#include <csignal>
#include <ctime>
#include <limits>

namespace mayfly::supervisor {
namespace {

std::atomic<time_t> deadline = std::numeric_limits<time_t>::max();

time_t now_seconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec;
}

void exit_if_past_deadline(int /*signal*/) {
  if (now_seconds() >= deadline) _exit(1);
}

}  // namespace

void exit_within(wire::Number seconds) {
  const time_t wanted = now_seconds() + seconds;
  if (wanted >= deadline) return;
  deadline = wanted;
  alarm(static_cast<unsigned>(seconds + 1));
}

Fd block_signals_and_watch_children() {
  struct sigaction action {};
  action.sa_flags = SA_RESTART;
  action.sa_handler = exit_if_past_deadline;
  sigaction(SIGALRM, &action, nullptr);

  sigset_t blocked;
  sigfillset(&blocked);
  sigdelset(&blocked, SIGALRM);
  sigprocmask(SIG_SETMASK, &blocked, nullptr);

  sigset_t child_exited;
  sigemptyset(&child_exited);
  sigaddset(&child_exited, SIGCHLD);
  return Fd(signalfd(-1, &child_exited, SFD_CLOEXEC | SFD_NONBLOCK));
}

}  // namespace mayfly::supervisor
