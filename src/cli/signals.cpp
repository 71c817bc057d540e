#include "cli/signals.hpp"

#include <csignal>

namespace mayfly::cli {

Signals::Signals(std::function<void()> on_signal, std::function<void()> on_hang_up) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  // Under nohup, SIGHUP is ignored, and must not end the program.
  struct sigaction hang_up {};
  const bool is_ignored =
      sigaction(SIGHUP, nullptr, &hang_up) != 0 || hang_up.sa_handler == SIG_IGN;
  if (on_hang_up || !is_ignored) sigaddset(&signals, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  thread_ = std::thread(
      [this, signals, on_signal = std::move(on_signal), on_hang_up = std::move(on_hang_up)] {
        while (true) {
          int number = 0;
          if (sigwait(&signals, &number) != 0) return;
          if (closing_) return;
          if (number == SIGHUP && on_hang_up) {
            on_hang_up();
            continue;
          }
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
