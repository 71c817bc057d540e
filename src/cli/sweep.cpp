#include "backend/docker/sweep.hpp"

#include <fmt/core.h>

#include "backend/containerd/containerd.hpp"
#include "backend/docker/compiled_images.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"

namespace mayfly::cli {
namespace {

struct SweepFlags {
  EngineFlags engine;
  bool all = false;
};

using Names = std::vector<std::string>;

void print_removed(const char* kind, const Names& names) {
  for (const std::string& name : names) print("removed " + printable(name));
  print(fmt::format("{} removed: {}", kind, names.size()));
}

Expected<void> sweep_docker(const RunnerOptions& options, const SweepFlags& flags) {
  docker::Engine engine(options.engine_address, options.engine_timeout);
  const auto containers = docker::sweep_containers(engine);
  if (!containers) return failure(containers);
  print_removed("containers", *containers);
  if (!flags.all) return {};

  const auto volumes = docker::sweep_volumes(engine);
  if (!volumes) return failure(volumes);
  print_removed("volumes", *volumes);
  const auto compiled_images = docker::sweep_compiled_images(engine);
  if (!compiled_images) return failure(compiled_images);
  print_removed("compiled images", *compiled_images);
  return {};
}

Expected<void> sweep_containerd(const RunnerOptions& options) {
  // The sweep is the same for every runtime.
  const auto containers = containerd::make_driver("runc", options)->sweep();
  if (!containers) return failure(containers);
  print_removed("containers", *containers);
  return {};
}

Names sweep_cache() {
  Names removed = images::remove_unused();
  for (const std::string& path : cache::entries(cache::folder("programs").value_or(""))) {
    const cache::LockedFolder unused = cache::try_lock_exclusive(path);
    if (!unused.lock) continue;
    cache::remove_tree(path);
    removed.push_back(path);
  }
  return removed;
}

Expected<void> sweep_local(const SweepFlags& flags) {
  const auto sandboxes = local::sweep_sandboxes();
  if (!sandboxes) return failure(sandboxes);
  print_removed("sandboxes", *sandboxes);
  if (flags.all) print_removed("cache folders", sweep_cache());
  return {};
}

// Whether the error may only mean that this user has no Docker, and never asked for one.
bool suggests_no_docker(const Error& error) {
  return environment("DOCKER_HOST").empty() &&
         is_one_of(error.code, "engine_unreachable engine_denied");
}

Expected<int> sweep(const SweepFlags& flags) {
  const auto options = flags.engine.options();
  if (!options) return failure(options);

  // A runtime such as bubblewrap may have been used beside any engine.
  const bool has_local = options->engine != EngineKind::docker || cache::exists("sandboxes");
  if (has_local) {
    const auto swept = sweep_local(flags);
    if (!swept) return failure(swept);
  }

  if (options->engine == EngineKind::containerd) {
    const auto swept = sweep_containerd(*options);
    if (!swept) return failure(swept);
  } else if (options->engine == EngineKind::docker) {
    const auto swept = sweep_docker(*options, flags);
    if (swept) return 0;
    // Whoever uses only runtimes such as bubblewrap may have no Docker.
    if (!has_local || !suggests_no_docker(swept.error())) return failure(swept);
    print_message("no containers are swept: " + swept.error().message);
  }
  return 0;
}

}  // namespace

Command sweep_command() {
  const auto flags = std::make_shared<SweepFlags>();
  Command command{"sweep",
                  "Remove sandboxes that have expired, or whose mayfly is gone",
                  {flag("--all", flags->all,
                        "Also remove mayfly's unused volumes, compiled images and cache folders")},
                  [flags](const auto& /*rest*/) { return sweep(*flags); }};
  flags->engine.add_to(command);
  return command;
}

}  // namespace mayfly::cli
