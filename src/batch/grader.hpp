#pragma once

#include <chrono>
#include <memory>
#include <stop_token>
#include <string>

#include "base/json.hpp"
#include "mayfly/runner.hpp"

namespace mayfly::batch {

/// The outcome of one try at a grade.
struct Attempt {
  Expected<Json> grade;
  /// How long a server asked its caller to wait. It is zero if the server did not say.
  std::chrono::seconds retry_after{};
};

/// Turns a grade request's JSON into the grade's JSON. A grader is safe to share between threads.
class Grader {
 public:
  Grader() = default;
  virtual ~Grader() = default;
  Grader(const Grader&) = delete;
  Grader& operator=(const Grader&) = delete;

  /// Blocks until the grade is done. A stop request ends it with the error "cancelled".
  [[nodiscard]] virtual Attempt grade(const Json& request, const std::stop_token& stop) = 0;
};

/// Makes a grader that starts its sandboxes itself.
[[nodiscard]] std::unique_ptr<Grader> make_local_grader(Policy policy,
                                                        const RunnerOptions& options);

/// Makes a grader that calls `mayfly serve`. The key may be empty. Fails with "usage".
[[nodiscard]] Expected<std::unique_ptr<Grader>> make_server_grader(const std::string& url,
                                                                   const std::string& key);

}  // namespace mayfly::batch
