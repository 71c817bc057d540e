#pragma once

#include <atomic>
#include <memory>
#include <stop_token>

#include "backend/fork/fork_lease.hpp"

namespace mayfly::forking {

/// A Python that has imported its `preload`, and forks into each sandbox that asks. Thread-safe. It
/// is removed with this object, and its forks go on.
class Template {
 public:
  /// Waits until the Python is ready, or has said that it cannot fork.
  [[nodiscard]] static Expected<std::shared_ptr<Template>> start(std::shared_ptr<Starter> starter,
                                                                 local::Launch launch,
                                                                 const std::stop_token& stop);
  Template(std::shared_ptr<Starter> starter, local::Launch launch, Fd socket);

  /// If false, the image's Python has to be started in each sandbox.
  [[nodiscard]] bool can_fork() const { return can_fork_; }
  /// The socket through which a sandbox asks for a fork.
  [[nodiscard]] const Fd& socket() const { return socket_; }

  /// Says that it does not answer, and must be replaced.
  void retire() { is_retired_ = true; }
  /// Whether neither it nor its starter must be replaced. One that cannot fork has no process.
  [[nodiscard]] bool is_usable() const;

 private:
  [[nodiscard]] Expected<std::string> wait_for_answer(const std::stop_token& stop);
  [[nodiscard]] Expected<void> wait_until_ready(const std::stop_token& stop);

  ForkLease lease_;
  Fd socket_;
  bool can_fork_ = false;
  std::atomic<bool> is_retired_ = false;
};

}  // namespace mayfly::forking
