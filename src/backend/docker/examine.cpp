#include "backend/docker/examine.hpp"

#include <fmt/core.h>

#include "backend/docker/host.hpp"
#include "backend/docker/images.hpp"

namespace mayfly::docker {
namespace {

void examine_runtime(const PolicySpec& policy, const Json& info, Checkup& checkup) {
  Fit fit;
  if (!checkup.passes("runtime", fit_runtime(policy, info, fit))) return;
  if (!shares_kernel(fit.runtime)) return checkup.checks.push_back({"runtime", "ok", fit.runtime});
  const bool has_gvisor = member(info, "Runtimes").contains("runsc");
  checkup.checks.push_back(
      {"runtime", "warning",
       fit.runtime + ", which shares the host's kernel" + (has_gvisor ? "" : "; there is no runsc"),
       has_gvisor ? "Put runsc first in the policy's `runtime`." : advice_for("runsc", info)});
}

void examine_images(Engine& engine, const PolicySpec& policy, Checkup& checkup) {
  for (const auto& [name, language] : policy.languages) {
    const auto image = find_image(engine, language.images, {});
    if (!checkup.passes("image " + name, image)) continue;
    if (*image) {
      checkup.add_image(name, (*image)->name);
      continue;
    }
    const bool pulled = language.packages.empty();
    checkup.checks.push_back(
        {"image " + name, pulled ? "warning" : "failed",
         fmt::format("no {}{}", join(language.images, " or "),
                     pulled ? "; the first run tries to pull it" : ""),
         pulled ? how_to_get_image(language.images) : not_built(language).value().fix});
  }
}

}  // namespace

void examine(Engine& engine, const PolicySpec& policy, Checkup& checkup) {
  const auto info = engine.describe();
  if (!checkup.passes("engine", info)) return;
  checkup.address = engine.address().value_or("");
  checkup.checks.push_back(
      {"engine", "ok",
       fmt::format("{} {} at {}; this user may use it", engine.is_podman() ? "Podman" : "Docker",
                   text_of(member(*info, "ServerVersion")), checkup.address)});
  if (checkup.passes("architecture", check_platform(*info)))
    checkup.checks.push_back({"architecture", "ok", text_of(member(*info, "Architecture"))});
  if (Fit fit; checkup.passes("cgroups", fit_limits(policy, *info, fit)))
    checkup.add_cgroups(text_of(member(*info, "CgroupVersion")), fit);
  examine_runtime(policy, *info, checkup);
  examine_images(engine, policy, checkup);
}

}  // namespace mayfly::docker
