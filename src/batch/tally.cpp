#include "batch/tally.hpp"

#include "batch/short_hash.hpp"

namespace mayfly::batch {

double estimate_pass_at_k(std::size_t samples, std::size_t passed, std::size_t k) {
  const std::size_t failed = samples - passed;
  if (failed < k) return 1;
  double chance_that_all_fail = 1;
  for (std::size_t drawn = 0; drawn < k; ++drawn) {
    const auto failed_left = static_cast<double>(failed - drawn);
    const auto samples_left = static_cast<double>(samples - drawn);
    chance_that_all_fail *= failed_left / samples_left;
  }
  return 1 - chance_that_all_fail;
}

void Tally::add(const std::string& status, const Json& task_id) {
  ++verdicts_;
  ++statuses_[status];
  if (task_id.is_null()) {
    ++verdicts_without_task_;
    return;
  }
  Task& task = tasks_[short_hash(task_name(task_id))];
  ++task.samples;
  if (status == "accepted") ++task.passed;
}

std::optional<double> Tally::pass_at(std::size_t k) const {
  if (tasks_.empty()) return std::nullopt;
  double sum = 0;
  for (const auto& [key, task] : tasks_) {
    if (task.samples < k) return std::nullopt;
    sum += estimate_pass_at_k(task.samples, task.passed, k);
  }
  return sum / static_cast<double>(tasks_.size());
}

std::string task_name(const Json& task_id) {
  if (task_id.is_string()) return text_of(task_id);
  std::string number = dump_exact(task_id);
  // pandas writes the whole numbers of a column that has gaps in this way.
  constexpr std::string_view no_fraction = ".0";
  if (number.ends_with(no_fraction)) number.resize(number.size() - no_fraction.size());
  return number;
}

}  // namespace mayfly::batch
