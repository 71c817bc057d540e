#pragma once

#include <cstddef>
#include <deque>
#include <map>
#include <mutex>
#include <string>

#include "base/time.hpp"
#include "mayfly/policy.hpp"
#include "mayfly/result.hpp"

// How /run_code keeps an overloaded server from costing right code its reward.
//
// verl waits for the compile and run timeouts plus 10 seconds, and scores the code as wrong if
// nothing has come by then. It sends a request again after a 504, but only twice. So a request gets
// a 504 in good time if it cannot start, or if it timed out for lack of a core. When the same
// request comes again, it waits for as long as it takes, and gets a core of its own.
namespace mayfly::compat::sandboxfusion {

/// How long a request that was refused before may wait in the queue.
constexpr Millis max_retry_wait = 1h;

struct TimePlan {
  /// By this time after the request's arrival, the reply must have begun.
  Millis answer_within{};
  /// After a longer wait in the queue, the run might not end in that time.
  Millis max_wait{};
};

/// The most time that the request's steps can take together.
[[nodiscard]] Millis longest_run(const Request& request, const Policy& policy);
/// `asked_seconds` is the sum of the compile and run timeouts, as the client sent them.
[[nodiscard]] TimePlan plan_time(double asked_seconds, Millis longest_run);

/// Whether a step timed out that was at work, and yet had much less than a whole core.
[[nodiscard]] bool may_have_lacked_cpu(const Result& result);

/// Other programs on the host can slow even a run that has a core of its own. This makes the
/// request's timeout one of CPU time, and gives its steps all the wall time that the policy allows.
void count_cpu_time_only(Request& request, const Policy& policy);
/// Whether a program slept past the timeout that its client asked for. It has then timed out,
/// even if `count_cpu_time_only` let it finish.
[[nodiscard]] bool overslept(const Result& result, Millis timeout);

/// Remembers the requests that were told to come again, by the hash of their body. Each key has its
/// own list, from which the oldest are dropped. Thread-safe.
class RefusedRequests {
 public:
  static constexpr Millis kept = 1min;
  static constexpr std::size_t max_per_key = 4096;

  void add(const std::string& key, const std::string& hash, Deadline now = Clock::now());
  [[nodiscard]] bool contains(const std::string& key, const std::string& hash,
                              Deadline now = Clock::now());

 private:
  struct Refusal {
    std::string hash;
    Deadline expires;
  };

  /// This needs the mutex.
  void forget_expired(Deadline now);

  std::mutex mutex_;
  std::map<std::string, std::deque<Refusal>> by_key_;  // The oldest is first.
};

}  // namespace mayfly::compat::sandboxfusion
