#include "batch/retrier.hpp"

#include <algorithm>
#include <random>

#include "base/fail.hpp"
#include "base/text.hpp"

namespace mayfly::batch {
namespace {

constexpr Millis first_retry_delay = 200ms;
constexpr Millis longest_retry_delay = 10s;
constexpr std::chrono::seconds longest_retry_after = 1h;
// Until something has been graded, a fault is more likely a wrong address than a restart.
constexpr Millis patience_before_first_grade = 2s;
// A server that asks its callers to slow down is working, so it is worth a long wait.
constexpr Millis patience_with_busy_server = 15min;

// Adds up to a quarter, so that requests which failed together do not come back together.
Millis with_jitter(Millis delay) {
  std::random_device random;
  std::uniform_int_distribution<Millis::rep> extra(0, delay.count() / 4);
  return delay + Millis(extra(random));
}

bool is_busy(const Error& error) {
  return is_one_of(error.code, "rate_limited queue_full overloaded");
}

}  // namespace

Expected<Json> Retrier::grade(const Json& request, const std::stop_token& stop) {
  // A long wait for a busy server must not use up the patience with its faults.
  Clock::duration spent_on_busy_server{};
  Clock::duration spent_on_faults{};
  Clock::duration* spent = nullptr;
  Deadline last_failure;
  Millis backoff = first_retry_delay;
  while (true) {
    Attempt attempt = grader_.grade(request, stop);
    if (attempt.grade) {
      has_graded_ = true;
      return std::move(attempt.grade);
    }
    if (stop.stop_requested()) return cancelled();
    const Error& error = attempt.grade.error();
    if (!error.retryable) return Failure(error);
    if (spent != nullptr) *spent += Clock::now() - last_failure;
    last_failure = Clock::now();
    spent = is_busy(error) ? &spent_on_busy_server : &spent_on_faults;
    if (*spent > patience_for(error)) return Failure(error);

    if (on_retry_) on_retry_(error);
    const Millis asked = std::min(attempt.retry_after, longest_retry_after);
    if (!sleep_for(with_jitter(std::max(backoff, asked)), stop)) return cancelled();
    backoff = std::min(2 * backoff, longest_retry_delay);
  }
}

Expected<Json> Retrier::grade_once(const Json& request, const std::stop_token& stop) {
  return grader_.grade(request, stop).grade;
}

Millis Retrier::patience_for(const Error& error) const {
  if (is_busy(error)) return std::max(patience_, patience_with_busy_server);
  return has_graded_ ? patience_ : std::min(patience_, patience_before_first_grade);
}

}  // namespace mayfly::batch
