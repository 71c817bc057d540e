#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <string_view>

#include "base/time.hpp"
#include "mayfly/grade.hpp"
#include "mayfly/result.hpp"

namespace mayfly::service {

/// Counts runs and errors, and writes them in Prometheus's text format. Thread-safe.
///
/// No label has a caller's own text, and only so many keys get a label with their name.
class Metrics {
 public:
  static constexpr std::size_t max_named_keys = 100;

  /// The names of the policy and the key of what is counted. Each is empty where none is known.
  struct Source {
    std::string policy{};
    std::string key{};
  };

  void count_run(const Source& source, const Result& result, Clock::duration taken);
  void count_grade(const Source& source, const Grade& grade);
  void count_process(const Source& source, const std::string& runtime);
  void count_error(const Source& source, const std::string& code);
  void count_reload(bool succeeded);
  [[nodiscard]] std::string text() const;

 private:
  /// The upper bounds of the histogram's buckets, in seconds.
  static constexpr std::array bounds{0.005, 0.01, 0.025, 0.05, 0.1,  0.25, 0.5,
                                     1.0,   2.5,  5.0,   10.0, 30.0, 60.0, 300.0};
  struct Histogram {
    std::array<std::int64_t, bounds.size()> buckets{};
    std::int64_t count = 0;
    double seconds = 0;
  };
  using Counters = std::map<std::string, std::int64_t>;

  /// The caller of these two holds the mutex.
  [[nodiscard]] std::string key_label(const std::string& key);
  [[nodiscard]] std::string run_seconds_text() const;

  mutable std::mutex mutex_;
  std::set<std::string> named_keys_;
  Counters runs_;
  Counters grades_;
  Counters processes_;
  Counters errors_;
  std::map<std::string, Histogram> run_seconds_;
  std::int64_t good_reloads_ = 0;
  std::int64_t failed_reloads_ = 0;
  bool last_reload_failed_ = false;
};

/// Formats a label as name="value", with the value escaped.
[[nodiscard]] std::string label(std::string_view name, std::string_view value);

/// Formats one metric, with a value for each set of labels.
[[nodiscard]] std::string metric(std::string_view name, std::string_view type,
                                 std::string_view help,
                                 const std::map<std::string, std::int64_t>& values);

/// Formats a gauge with no labels.
[[nodiscard]] inline std::string gauge(std::string_view name, std::string_view help,
                                       std::size_t value) {
  return metric(name, "gauge", help, {{"", static_cast<std::int64_t>(value)}});
}

}  // namespace mayfly::service
