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

}  // namespace

void exit_within(wire::Number seconds) {
  const time_t wanted = now_seconds() + seconds;
  if (wanted >= deadline) return;
  deadline = wanted;
  alarm(static_cast<unsigned>(seconds + 1));
}

Fd take_over_signals() {
  struct sigaction action {};
  action.sa_flags = SA_RESTART;
  action.sa_handler = [](int /*signal*/) {
    if (now_seconds() >= deadline) _exit(1);
  };
  sigaction(SIGALRM, &action, nullptr);
  sigset_t signals;
  sigfillset(&signals);
  sigdelset(&signals, SIGALRM);
  sigprocmask(SIG_SETMASK, &signals, nullptr);
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  return Fd(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
}

}  // namespace mayfly::supervisor
