#include "service/metrics.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace mayfly::service {

std::string label(std::string_view name, std::string_view value) {
  std::string escaped;
  for (const char letter : printable(value)) {
    if (letter == '"' || letter == '\\') escaped += '\\';
    escaped += letter;
  }
  return fmt::format("{}=\"{}\"", name, escaped);
}

std::string metric(std::string_view name, std::string_view type, std::string_view help,
                   const std::map<std::string, std::int64_t>& values) {
  std::string text = fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type);
  for (const auto& [labels, value] : values) {
    text += labels.empty() ? fmt::format("{} {}\n", name, value)
                           : fmt::format("{}{{{}}} {}\n", name, labels, value);
  }
  return text;
}

void Metrics::count_run(const std::string& policy, const Result& result, Clock::duration taken) {
  const double seconds = to_millis(taken) / 1000;
  const std::string labels =
      fmt::format("{},{},{}", label("policy", policy), label("status", to_string(result.status)),
                  label("warm", result.warm ? "true" : "false"));
  const std::lock_guard lock(mutex_);
  ++runs_[labels];
  for (std::size_t at = 0; at < bounds.size(); ++at) {
    if (seconds <= bounds.at(at)) ++buckets_.at(at);
  }
  ++count_;
  seconds_ += seconds;
}

void Metrics::count_grade(const std::string& policy, const Grade& grade) {
  const std::string labels =
      label("policy", policy) + "," + label("status", to_string(grade.status));
  const std::lock_guard lock(mutex_);
  ++grades_[labels];
}

void Metrics::count_process(const std::string& policy) {
  const std::lock_guard lock(mutex_);
  ++processes_[label("policy", policy)];
}

void Metrics::count_error(const std::string& code) {
  const std::lock_guard lock(mutex_);
  ++errors_[label("code", code)];
}

std::string Metrics::text() const {
  constexpr std::string_view name = "mayfly_run_seconds";
  const std::lock_guard lock(mutex_);
  std::string text =
      metric("mayfly_runs_total", "counter", "Runs that gave a result.", runs_) +
      metric("mayfly_grades_total", "counter", "Solutions that got a grade.", grades_) +
      metric("mayfly_processes_total", "counter", "Processes started in sessions.", processes_) +
      metric("mayfly_errors_total", "counter", "Requests that were refused or failed.", errors_) +
      metric(name, "histogram", "From a run's admission to its result.", {});
  for (std::size_t at = 0; at < bounds.size(); ++at) {
    text += fmt::format("{}_bucket{{le=\"{}\"}} {}\n", name, bounds.at(at), buckets_.at(at));
  }
  return text + fmt::format("{0}_bucket{{le=\"+Inf\"}} {1}\n{0}_sum {2}\n{0}_count {1}\n", name,
                            count_, seconds_);
}

}  // namespace mayfly::service
