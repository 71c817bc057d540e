#pragma once

#include <string>
#include <vector>

#include "mayfly/error.hpp"
#include "plan/sandbox_spec.hpp"

namespace mayfly {

/// The findings of `mayfly doctor`, in the order in which it prints them.
struct Checkup {
  enum class Status { ok, warning, failed };

  struct Check {
    std::string name;
    Status status = Status::ok;
    std::string detail;
    std::string fix{};
    std::string code{};  ///< The code of the error that the check met, if it met one.
  };

  void add_ok(const std::string& name, const std::string& detail);
  void add_warning(const std::string& name, const std::string& detail, const std::string& fix);
  void add_failure(const std::string& name, const Error& error);
  /// Reports what resolve_limits gave on a host with that version of cgroups.
  void add_cgroups(const std::string& version, const Expected<EnforcedLimits>& limits);
  /// Reports that a language's image is present.
  void add_image(const std::string& language, const std::string& image);

  /// Whether no check has failed.
  [[nodiscard]] bool ok() const;

  std::vector<Check> checks;
  std::string engine_address;  ///< Empty where there is no engine.
  std::string trial_language;  ///< A language whose image is present, for a trial run.
};

}  // namespace mayfly
