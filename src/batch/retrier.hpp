#pragma once

#include <atomic>
#include <functional>

#include "base/time.hpp"
#include "batch/grader.hpp"

namespace mayfly::batch {

/// Grades through a grader, and tries again with back-off after an error that may pass. It is safe
/// to share between threads.
class Retrier {
 public:
  /// This is called before each wait, on the waiting thread.
  using OnRetry = std::function<void(const Error&)>;

  /// `patience` is how long one request is tried again. The grader must outlive the retrier.
  Retrier(Grader& grader, Millis patience, OnRetry on_retry = {})
      : grader_(grader), patience_(patience), on_retry_(std::move(on_retry)) {}

  /// Returns the grade, or the last error.
  [[nodiscard]] Expected<Json> grade(const Json& request, const std::stop_token& stop);
  /// Like grade, but does not try again.
  [[nodiscard]] Expected<Json> grade_once(const Json& request, const std::stop_token& stop);

 private:
  [[nodiscard]] Millis patience_for(const Error& error) const;

  Grader& grader_;
  const Millis patience_;
  const OnRetry on_retry_;
  std::atomic<bool> has_graded_ = false;
};

}  // namespace mayfly::batch
