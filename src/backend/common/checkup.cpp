#include "backend/common/checkup.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "plan/resolve.hpp"

namespace mayfly {

void Checkup::add_ok(const std::string& name, const std::string& detail) {
  checks.push_back({name, Status::ok, detail});
}

void Checkup::add_warning(const std::string& name, const std::string& detail,
                          const std::string& fix) {
  checks.push_back({name, Status::warning, detail, fix});
}

void Checkup::add_failure(const std::string& name, const Error& error) {
  checks.push_back({name, Status::failed, error.message, error.fix, error.code});
}

void Checkup::add_cgroups(const std::string& version, const Expected<EnforcedLimits>& limits) {
  if (!limits) {
    add_failure("cgroups", limits.error());
  } else if (limits->unenforced.empty()) {
    add_ok("cgroups", "v" + version + ", with limits on memory, swap, CPU and processes");
  } else {
    add_warning("cgroups", join(limit_warnings(*limits), "; "),
                "Enable the missing cgroup controllers.");
  }
}

void Checkup::add_image(const std::string& language, const std::string& image) {
  add_ok("image " + language, image);
  if (trial_language.empty() || language == "python") trial_language = language;
}

bool Checkup::ok() const { return std::ranges::count(checks, Status::failed, &Check::status) == 0; }

}  // namespace mayfly
