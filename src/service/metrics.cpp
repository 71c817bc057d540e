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

// No key's name has brackets.
std::string Metrics::key_label(const std::string& key) {
  if (named_keys_.size() < max_named_keys && !key.empty()) named_keys_.insert(key);
  const bool is_named = key.empty() || named_keys_.contains(key);
  return label("key", is_named ? key : "(other)");
}

void Metrics::count_run(const Source& source, const Result& result, Clock::duration taken) {
  const double seconds = to_millis(taken) / 1000;
  const std::string policy = label("policy", source.policy);
  const std::string status = label("status", to_string(result.status));
  const std::string warm = label("warm", result.warm ? "true" : "false");
  const std::string runtime = label("runtime", result.runtime);
  const std::lock_guard lock(mutex_);
  const std::string key = key_label(source.key);
  ++runs_[join({policy, status, warm, runtime, key}, ",")];
  Histogram& histogram = run_seconds_[join({policy, runtime, key}, ",")];
  for (std::size_t at = 0; at < bounds.size(); ++at) {
    if (seconds <= bounds.at(at)) ++histogram.buckets.at(at);
  }
  ++histogram.count;
  histogram.seconds += seconds;
}

void Metrics::count_grade(const Source& source, const Grade& grade) {
  const std::lock_guard lock(mutex_);
  ++grades_[join({label("policy", source.policy), label("status", to_string(grade.status)),
                  label("runtime", grade.runtime), key_label(source.key)},
                 ",")];
}

void Metrics::count_process(const Source& source, const std::string& runtime) {
  const std::lock_guard lock(mutex_);
  ++processes_[join(
      {label("policy", source.policy), label("runtime", runtime), key_label(source.key)}, ",")];
}

void Metrics::count_error(const Source& source, const std::string& code) {
  const std::lock_guard lock(mutex_);
  ++errors_[join({label("code", code), label("policy", source.policy), key_label(source.key)},
                 ",")];
}

void Metrics::count_reload(bool succeeded) {
  const std::lock_guard lock(mutex_);
  ++(succeeded ? good_reloads_ : failed_reloads_);
  last_reload_failed_ = !succeeded;
}

std::string Metrics::run_seconds_text() const {
  constexpr std::string_view name = "mayfly_run_seconds";
  std::string text = metric(name, "histogram", "From a run's admission to its result.", {});
  for (const auto& [labels, histogram] : run_seconds_) {
    for (std::size_t at = 0; at < bounds.size(); ++at) {
      text += fmt::format("{}_bucket{{{},le=\"{}\"}} {}\n", name, labels, bounds.at(at),
                          histogram.buckets.at(at));
    }
    text += fmt::format("{}_bucket{{{},le=\"+Inf\"}} {}\n", name, labels, histogram.count);
    text += fmt::format("{}_sum{{{}}} {}\n", name, labels, histogram.seconds);
    text += fmt::format("{}_count{{{}}} {}\n", name, labels, histogram.count);
  }
  return text;
}

std::string Metrics::text() const {
  const std::lock_guard lock(mutex_);
  const Counters reloads{{label("result", "ok"), good_reloads_},
                         {label("result", "failed"), failed_reloads_}};
  return metric("mayfly_runs_total", "counter", "Runs that gave a result.", runs_) +
         metric("mayfly_grades_total", "counter", "Solutions that got a grade.", grades_) +
         metric("mayfly_processes_total", "counter", "Processes started in sessions.", processes_) +
         metric("mayfly_errors_total", "counter", "Requests that were refused or failed.",
                errors_) +
         metric("mayfly_reloads_total", "counter", "Reloads that have ended.", reloads) +
         gauge("mayfly_last_reload_failed",
               "1 if the latest reload failed, and so changed nothing.",
               last_reload_failed_ ? 1 : 0) +
         run_seconds_text();
}

}  // namespace mayfly::service
