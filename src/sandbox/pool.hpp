#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "sandbox/sandbox.hpp"

namespace mayfly {

/// Keeps sandboxes started ahead, each for one run or one session. Those for Python's single runs
/// are kept from the start, and any other kind from its first use. Thread-safe.
class Pool {
 public:
  /// A sandbox in use. While one is, refill and removal hold back for a moment.
  class Loan {
   public:
    Loan(Pool& pool, std::unique_ptr<Sandbox> sandbox, bool warm);
    ~Loan();
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;

    [[nodiscard]] Sandbox& sandbox() const { return *sandbox_; }
    [[nodiscard]] bool warm() const { return warm_; }
    /// For a session, which owns it from now on.
    [[nodiscard]] std::unique_ptr<Sandbox> release() { return std::move(sandbox_); }

   private:
    Pool& pool_;
    std::unique_ptr<Sandbox> sandbox_;
    bool warm_;
  };

  Pool(Backend& backend, const PolicySpec& policy, std::size_t size);

  /// A ready sandbox, or else a new one. `kept` is how long a session may need it, and zero for a
  /// single run.
  [[nodiscard]] Expected<std::unique_ptr<Loan>> take(const std::string& language,
                                                     const std::stop_token& stop,
                                                     std::chrono::seconds kept = {});

  [[nodiscard]] std::size_t ready_count() const;
  /// Fails, with the reason, until the pool has been full once.
  [[nodiscard]] Expected<void> has_filled() const;

 private:
  /// A sandbox's expiry is fixed when it is made, so sessions have a supply of their own.
  struct Kind {
    std::string language;
    bool for_session = false;
    auto operator<=>(const Kind&) const = default;
  };
  struct Idle {
    std::unique_ptr<Sandbox> sandbox;
    Deadline retire_at;
  };
  struct Shelf {
    std::deque<Idle> idle;
    std::size_t starting = 0;
    Millis backoff{};
    Deadline retry_at;
  };
  using Shelves = std::map<Kind, Shelf>;
  using Lock = std::unique_lock<std::mutex>;

  [[nodiscard]] std::unique_ptr<Sandbox> take_ready(const Kind& kind, const std::stop_token& stop);
  /// The next shelf in turn that lacks a sandbox, or the end.
  [[nodiscard]] Shelves::iterator next_to_fill();
  void fill(const std::stop_token& stop);
  void shelve(const Kind& kind, Expected<std::unique_ptr<Sandbox>> started);
  void tend(const std::stop_token& stop);
  void yield_to_runs(Lock& lock, const std::stop_token& stop);

  Backend& backend_;
  SandboxFactory factory_;
  const std::size_t size_;
  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  Shelves shelves_;
  Kind last_filled_;
  std::vector<std::unique_ptr<Sandbox>> used_;
  std::size_t loans_ = 0;
  Deadline last_return_;
  bool filled_ = false;
  std::optional<Error> last_error_;
  std::vector<std::jthread> threads_;  // last, so that they end first
};

}  // namespace mayfly
