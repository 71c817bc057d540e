#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "backend/fit.hpp"
#include "base/text.hpp"
#include "mayfly/error.hpp"

namespace mayfly {

/// What `mayfly doctor` finds.
struct Checkup {
  struct Check {
    std::string name;
    std::string status;  ///< "ok", "warning" or "failed".
    std::string detail;
    std::string fix{};
    std::string code{};
  };

  template <class T>
  bool passes(const std::string& name, const Expected<T>& outcome) {
    if (outcome) return true;
    const Error& error = outcome.error();
    checks.push_back({name, "failed", error.message, error.fix, error.code});
    return false;
  }

  void add_cgroups(const std::string& version, const Fit& fit) {
    checks.push_back(fit.warnings.empty()
                         ? Check{"cgroups", "ok",
                                 "v" + version + ", with limits on memory, swap, CPU and processes"}
                         : Check{"cgroups", "warning", join(fit.warnings, "; "),
                                 "Enable the missing cgroup controllers."});
  }

  void add_image(const std::string& language, const std::string& image) {
    checks.push_back({"image " + language, "ok", image});
    if (trial.empty() || language == "python") trial = language;
  }

  [[nodiscard]] bool ok() const {
    return std::ranges::count(checks, "failed", &Check::status) == 0;
  }

  std::vector<Check> checks;
  std::string address;  ///< The engine's, where there is one.
  std::string trial;    ///< A language whose image is there.
};

}  // namespace mayfly
