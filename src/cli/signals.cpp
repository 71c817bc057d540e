#include "cli/signals.hpp"

#include <csignal>

namespace mayfly::cli {

Signals::Signals(std::function<void()> on_signal) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  // Under nohup, SIGHUP is ignored and must stay so.
  struct sigaction hang_up {};
  if (sigaction(SIGHUP, nullptr, &hang_up) == 0 && hang_up.sa_handler != SIG_IGN)
    sigaddset(&signals, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  thread_ = std::thread([this, signals, on_signal = std::move(on_signal)] {
    while (true) {
      int number = 0;
      if (sigwait(&signals, &number) != 0) return;
      if (closing_) return;
      caught_ = number;
      on_signal();
    }
  });
}

Signals::~Signals() {
  closing_ = true;
  // This signal wakes the thread, which then sees `closing_`.
  pthread_kill(thread_.native_handle(), SIGINT);
  thread_.join();
}

}  // namespace mayfly::cli
