#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>

#include "base/json.hpp"

namespace mayfly::batch {

/// Returns the chance that k samples, drawn from a task's without replacement, include one that
/// passed. This is the unbiased estimator of pass@k in Chen and others, "Evaluating Large Language
/// Models Trained on Code", 2021. There must be at least k samples.
[[nodiscard]] double estimate_pass_at_k(std::size_t samples, std::size_t passed, std::size_t k);

/// Counts verdicts by their status and by their task.
class Tally {
 public:
  /// `task_id` is null for a line that names no task.
  void add(const std::string& status, const Json& task_id);

  [[nodiscard]] const std::map<std::string, std::size_t>& statuses() const { return statuses_; }
  [[nodiscard]] std::size_t verdicts() const { return verdicts_; }
  [[nodiscard]] std::size_t verdicts_without_task() const { return verdicts_without_task_; }
  [[nodiscard]] std::size_t tasks() const { return tasks_.size(); }
  /// Returns the mean over the tasks. It returns nothing unless every task has k verdicts.
  [[nodiscard]] std::optional<double> pass_at(std::size_t k) const;

 private:
  struct Task {
    std::uint32_t samples = 0;
    std::uint32_t passed = 0;
  };

  std::map<std::string, std::size_t> statuses_;
  std::unordered_map<std::uint64_t, Task> tasks_;
  std::size_t verdicts_ = 0;
  std::size_t verdicts_without_task_ = 0;
};

/// Returns a task's id as text, so that 2, 2.0 and "2" name the same task.
[[nodiscard]] std::string task_name(const Json& task_id);

}  // namespace mayfly::batch
