#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "base/time.hpp"
#include "mayfly/grade.hpp"
#include "mayfly/result.hpp"

namespace mayfly::service {

/// Counts runs and errors, and writes them in Prometheus's text format. Thread-safe.
class Metrics {
 public:
  void count_run(const std::string& policy, const Result& result, Clock::duration taken);
  void count_grade(const std::string& policy, const Grade& grade);
  void count_process(const std::string& policy);
  void count_error(const std::string& code);
  [[nodiscard]] std::string text() const;

 private:
  /// The upper bounds of the histogram's buckets, in seconds.
  static constexpr std::array bounds{0.005, 0.01, 0.025, 0.05, 0.1,  0.25, 0.5,
                                     1.0,   2.5,  5.0,   10.0, 30.0, 60.0, 300.0};

  mutable std::mutex mutex_;
  std::map<std::string, std::int64_t> runs_;
  std::map<std::string, std::int64_t> grades_;
  std::map<std::string, std::int64_t> processes_;
  std::map<std::string, std::int64_t> errors_;
  std::array<std::int64_t, bounds.size()> buckets_{};
  std::int64_t count_ = 0;
  double seconds_ = 0;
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
