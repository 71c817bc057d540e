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

/// What a guest may do. A policy is immutable, cheap to copy and safe to share between threads.
class Policy {
 public:
  /// Makes the shipped policy "default".
  Policy();

  /// Loads a shipped policy by name, or else a YAML file. Fails with "invalid_policy".
  [[nodiscard]] static Expected<Policy> load(const std::string& name_or_path);

  /// Reads YAML text. A path in its `extends` is relative to the working directory.
  [[nodiscard]] static Expected<Policy> parse(std::string_view yaml, const std::string& name);

  [[nodiscard]] const std::string& name() const;
  /// The hash of the settings after `extends`, as "sha256:...". Comments, the order of the keys and
  /// the name do not change it.
  [[nodiscard]] const std::string& hash() const;

  // The limits of one run.
  [[nodiscard]] std::chrono::milliseconds timeout() const;
  [[nodiscard]] std::chrono::milliseconds compile_timeout() const;
  [[nodiscard]] std::int64_t memory_bytes() const;
  [[nodiscard]] double cpus() const;
  /// The limit on each of stdout and stderr.
  [[nodiscard]] std::int64_t output_bytes() const;
  [[nodiscard]] std::int64_t workspace_bytes() const;
  /// The most bytes that one result can hold: both streams, the files and the `results`.
  [[nodiscard]] std::int64_t max_result_bytes() const;

  [[nodiscard]] std::vector<std::string> languages() const;
  /// The packages that the policy installs for one of its languages, such as "numpy==2.1".
  [[nodiscard]] std::vector<std::string> packages(const std::string& language) const;
  /// The entries of `network.allow`. If there are none, the guest has no network.
  [[nodiscard]] std::vector<std::string> allowed_hosts() const;
  /// Whether code in which the scan finds something is refused.
  [[nodiscard]] bool scan_rejects() const;

 private:
  explicit Policy(PolicySpec spec);
  friend const PolicySpec& spec_of(const Policy& policy);
  friend Policy policy_from(PolicySpec spec);

  std::shared_ptr<const PolicySpec> spec_;
  std::string hash_;
};

}  // namespace mayfly
