#include "backend/docker/examine.hpp"

#include <fmt/core.h>

#include "backend/common/gvisor.hpp"
#include "backend/docker/host.hpp"
#include "backend/docker/images.hpp"
#include "base/text.hpp"
#include "plan/resolve.hpp"

namespace mayfly::docker {
namespace {

void examine_platform(const Json& info, Checkup& checkup) {
  const auto platform = check_platform(info);
  if (platform) {
    checkup.add_ok("architecture", text_of(member(info, "Architecture")));
  } else {
    checkup.add_failure("architecture", platform.error());
  }
  if (is_snap(info)) {
    checkup.add_warning(
        "snap",
        "Docker is a snap, which starts no container that has no-new-privileges; in a sandbox, the "
        "supervisor sets that itself before any code comes",
        "For mayfly's own compose.yaml, set MAYFLY_NO_NEW_PRIVILEGES=false. Docker from apt needs "
        "neither.");
  }
}

void examine_gvisor(const Runtime& runtime, const Json& info, Checkup& checkup) {
  if (runtime.engine_loopback) {
    checkup.add_warning(
        "gvisor network",
        fmt::format("{} lacks --network=none, so each start waits for Docker's network set-up",
                    runtime.engine_entry),
        fmt::format("For faster starts, run: {}", gvisor::how_to_register));
  }
  const Json& entry = member(member(info, "Runtimes"), runtime.engine_entry);
  const std::string program = text_of(member(entry, "path"));
  // The path of a remote engine's program means nothing on this host.
  const bool is_local = checkup.engine_address.starts_with("unix://");
  if (is_local && !program.empty()) gvisor::examine_version(program, checkup);
}

void examine_runtime(const Runtime& runtime, const Json& info, Checkup& checkup) {
  if (runtime.traits.weakness.empty()) {
    checkup.add_ok("runtime", runtime.engine_entry);
    if (runtime.traits.is_gvisor()) examine_gvisor(runtime, info, checkup);
    return;
  }
  const std::string detail = runtime.name + weakness_clause(runtime.traits);
  const Json& entries = member(info, "Runtimes");
  if (entries.contains(gvisor::usual_entry) || entries.contains(gvisor::own_entry)) {
    checkup.add_warning("runtime", detail, "Put runsc first in the policy's `runtime`.");
  } else {
    checkup.add_warning("runtime", detail + "; there is no runsc",
                        advice_for(gvisor::usual_entry, info));
  }
}

void examine_image(Engine& engine, const std::string& name, const Language& language,
                   Checkup& checkup) {
  const std::string check = "image " + name;
  const auto image = find_image(engine, language.images, {});
  if (!image) {
    checkup.add_failure(check, image.error());
    return;
  }
  if (*image) {
    checkup.add_image(name, (*image)->name);
    return;
  }
  std::string detail = "no " + join(language.images, " or ");
  if (!language.packages.empty()) {
    const std::string fix = not_built(language).value().fix;
    checkup.checks.push_back({check, Checkup::Status::failed, detail, fix});
    return;
  }
  if (!name_to_pull(language.images).empty()) detail += "; the first run tries to pull it";
  checkup.add_warning(check, detail, how_to_get_image(language.images));
}

}  // namespace

void examine(Engine& engine, const PolicySpec& policy, Checkup& checkup) {
  const auto info = engine.describe();
  if (!info) {
    checkup.add_failure("engine", info.error());
    return;
  }
  checkup.engine_address = engine.address().value_or("");
  checkup.add_ok(
      "engine",
      fmt::format("{} {} at {}; this user may use it", engine.is_podman() ? "Podman" : "Docker",
                  text_of(member(*info, "ServerVersion")), checkup.engine_address));
  examine_platform(*info, checkup);

  const HostInfo host = host_info_of(*info, policy.runtimes.front());
  checkup.add_cgroups(text_of(member(*info, "CgroupVersion")), resolve_limits(policy, host));
  const auto runtime = resolve_runtime(policy, host);
  if (runtime) {
    examine_runtime(*runtime, *info, checkup);
  } else {
    checkup.add_failure("runtime", runtime.error());
  }
  for (const auto& [name, language] : policy.languages) {
    examine_image(engine, name, language, checkup);
  }
}

}  // namespace mayfly::docker
