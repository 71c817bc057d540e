#include "backend/docker/examine.hpp"

#include <fmt/core.h>

#include "backend/docker/host.hpp"
#include "backend/docker/images.hpp"
#include "backend/gvisor.hpp"
#include "policy/runtime_traits.hpp"

namespace mayfly::docker {
namespace {

void examine_gvisor(const Fit& fit, const Json& info, Checkup& checkup) {
  const std::string& entry = runtime_entry_of(fit);
  if (fit.engine_loopback) {
    checkup.checks.push_back(
        {"gvisor network", "warning",
         fmt::format("{} lacks --network=none, so each start waits for Docker's network set-up",
                     entry),
         fmt::format("For faster starts, run: {}", gvisor::how_to_register)});
  }
  // The path of a remote engine's program means nothing here.
  const std::string path = text_of(member(member(member(info, "Runtimes"), entry), "path"));
  if (checkup.address.starts_with("unix://") && !path.empty())
    gvisor::examine_version(path, checkup);
}

void examine_runtime(const PolicySpec& policy, const Fit& fit, const Json& info, Checkup& checkup) {
  const std::string_view weakness = traits_of(policy, fit.runtime).weakness;
  if (weakness.empty()) {
    checkup.checks.push_back({"runtime", "ok", runtime_entry_of(fit)});
    if (traits_of(fit.runtime).is_gvisor()) examine_gvisor(fit, info, checkup);
    return;
  }
  const Json& runtimes = member(info, "Runtimes");
  const bool has_gvisor = runtimes.contains("runsc") || runtimes.contains(gvisor::own_entry);
  checkup.checks.push_back(
      {"runtime", "warning",
       fmt::format("{}, which {}{}", fit.runtime, weakness,
                   has_gvisor ? "" : "; there is no runsc"),
       has_gvisor ? "Put runsc first in the policy's `runtime`." : advice_for("runsc", info)});
}

void examine_snap(Checkup& checkup) {
  checkup.checks.push_back(
      {"snap", "warning",
       "Docker is a snap, which starts no container that has no-new-privileges; in a sandbox, the "
       "supervisor sets that itself before any code comes",
       "For mayfly's own compose.yaml, set MAYFLY_NO_NEW_PRIVILEGES=false. Docker from apt needs "
       "neither."});
}

void examine_images(Engine& engine, const PolicySpec& policy, Checkup& checkup) {
  for (const auto& [name, language] : policy.languages) {
    const auto image = find_image(engine, language.images, {});
    if (!checkup.passes("image " + name, image)) continue;
    if (*image) {
      checkup.add_image(name, (*image)->name);
      continue;
    }
    const bool needs_build = !language.packages.empty();
    const bool pulled = !needs_build && !name_to_pull(language.images).empty();
    checkup.checks.push_back(
        {"image " + name, needs_build ? "failed" : "warning",
         fmt::format("no {}{}", join(language.images, " or "),
                     pulled ? "; the first run tries to pull it" : ""),
         needs_build ? not_built(language).value().fix : how_to_get_image(language.images)});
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
  if (is_snap(*info)) examine_snap(checkup);
  Fit fit;
  const auto has_runtime = fit_runtime(policy, *info, fit);
  // The line about the runtime tells of a fallback.
  fit.warnings.clear();
  if (checkup.passes("cgroups", fit_limits(policy, *info, fit)))
    checkup.add_cgroups(text_of(member(*info, "CgroupVersion")), fit);
  if (checkup.passes("runtime", has_runtime)) examine_runtime(policy, fit, *info, checkup);
  examine_images(engine, policy, checkup);
}

}  // namespace mayfly::docker
