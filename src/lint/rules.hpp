#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "lint/model.hpp"
#include "mayfly/finding.hpp"

namespace mayfly::linter {

/// A message shows at most this many bytes of a value from the file.
constexpr std::size_t max_shown_value = 200;

/// The callback through which a rule reports a finding. The message continues a sentence that
/// starts with the container's subject, as in "is privileged".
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
  Severity in_policy;     ///< The severity in a mayfly policy.
  Severity in_container;  ///< The severity everywhere else.
  std::string_view why;
  std::string_view fix;
  std::string_view references;  ///< Sections of the CIS benchmark and of OWASP's cheat sheet.
  /// This is null for invalid-file, looser-than-baseline, bad-ignore and not-checked, which are not
  /// about one container alone.
  void (*check)(const Container&, const Report&);
};

[[nodiscard]] std::span<const Rule> rules();
/// Looks a rule up by its id or its name. Returns nullptr if there is none.
[[nodiscard]] const Rule* find_rule(std::string_view id_or_name);
/// Whether an inline comment can accept the rule's findings.
[[nodiscard]] bool can_be_ignored(const Rule& rule);
/// For a rule about missing hardening, returns what a container lacks, such as "read_only". For any
/// other rule, it returns an empty string.
[[nodiscard]] std::string_view missing_setting(const Rule& rule);
/// Returns the rule's fix for a container that a script starts. It ends in `socket_advice`.
[[nodiscard]] std::string fix_in_script(const Rule& rule);

constexpr std::string_view socket_advice =
    "Or point DOCKER_HOST at `mayfly serve --docker-socket`, which holds every container to a "
    "policy.";

constexpr std::string_view invalid_file_rule = "invalid-file";
constexpr std::string_view baseline_rule = "looser-than-baseline";
constexpr std::string_view bad_ignore_rule = "bad-ignore";
constexpr std::string_view unchecked_rule = "not-checked";
constexpr std::string_view secret_rule = "secret-in-env";

}  // namespace mayfly::linter
