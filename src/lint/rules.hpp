#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "lint/model.hpp"
#include "mayfly/finding.hpp"

namespace mayfly::linter {

/// Takes a finding: where, and what follows the container's name in the message.
class Report {
 public:
  using Sink = std::function<void(const Place&, std::string, std::optional<Severity>)>;

  explicit Report(Sink sink) : sink_(std::move(sink)) {}
  /// A severity, if given, replaces the rule's own.
  void operator()(const Place& place, std::string message,
                  std::optional<Severity> severity = {}) const {
    sink_(place, std::move(message), severity);
  }

 private:
  Sink sink_;
};

struct Rule {
  std::string_view id;
  std::string_view name;
  Severity in_policy;
  Severity in_container;
  std::string_view why;
  std::string_view fix;
  std::string_view references;
  /// Null for the three below, which are about the file and not a container.
  void (*check)(const Container&, const Report&);
};

[[nodiscard]] std::span<const Rule> rules();
/// By id or name; nullptr if there is none.
[[nodiscard]] const Rule* find_rule(std::string_view id_or_name);

constexpr std::string_view invalid_file_rule = "invalid-file";
constexpr std::string_view baseline_rule = "looser-than-baseline";
constexpr std::string_view bad_ignore_rule = "bad-ignore";

/// Reports each way in which the container is looser than the policy.
void check_baseline(const Container& container, const PolicySpec& baseline, const Report& report);

}  // namespace mayfly::linter
