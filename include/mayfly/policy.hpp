#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "mayfly/error.hpp"

namespace mayfly {

struct PolicySpec;

/// What a guest may do. Immutable, cheap to copy and safe to share between threads.
class Policy {
 public:
  /// The shipped policy "default".
  Policy();

  /// Loads a shipped policy by name, or else a YAML file.
  [[nodiscard]] static Expected<Policy> load(const std::string& name_or_path);

  /// Reads YAML text. A path in its `extends` is relative to the working directory.
  [[nodiscard]] static Expected<Policy> parse(std::string_view yaml, const std::string& name);

  [[nodiscard]] const std::string& name() const;
  /// "sha256:..." of the settings after `extends`; comments, order and name do not count.
  [[nodiscard]] const std::string& hash() const;
  [[nodiscard]] std::chrono::milliseconds timeout() const;
  [[nodiscard]] std::int64_t memory_bytes() const;
  /// The most bytes that one result can hold: both streams, the files and the `results`.
  [[nodiscard]] std::int64_t max_result_bytes() const;
  [[nodiscard]] std::vector<std::string> languages() const;

 private:
  explicit Policy(PolicySpec spec);
  friend const PolicySpec& spec_of(const Policy& policy);
  friend Policy policy_from(PolicySpec spec);

  std::shared_ptr<const PolicySpec> spec_;
  std::string hash_;
};

}  // namespace mayfly
