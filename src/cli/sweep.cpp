#include "backend/docker/sweep.hpp"

#include <fmt/core.h>

#include "backend/containerd/containerd.hpp"
#include "backend/docker/compiled_images.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"

namespace mayfly::cli {
namespace {

struct Flags {
  EngineFlags engine;
  bool all = false;
};

using Names = std::vector<std::string>;

auto report(const char* kind) {
  return [kind](const Names& names) {
    for (const std::string& name : names) print("removed " + printable(name));
    print(fmt::format("{} removed: {}", kind, names.size()));
    return 0;
  };
}

Expected<int> sweep_docker(const RunnerOptions& options, bool all) {
  docker::Engine engine(options.engine_address, options.engine_timeout);
  auto swept = docker::sweep_containers(engine).map(report("containers"));
  if (swept && all) swept = docker::sweep_volumes(engine).map(report("volumes"));
  if (swept && all) swept = docker::sweep_compiled_images(engine).map(report("compiled images"));
  return swept;
}

Names sweep_cache() {
  Names removed = images::collect();
  for (const std::string& path : cache::entries(cache::folder("programs").value_or(""))) {
    if (const cache::LockedFolder unused = cache::try_lock_exclusive(path); unused.lock)
      cache::remove_tree(removed.emplace_back(path));
  }
  return removed;
}

Expected<int> sweep(const Flags& flags) {
  const auto options = flags.engine.options();
  if (!options) return failure(options);
  // A runtime such as bubblewrap may have been used beside any engine.
  const bool local = options->engine != EngineKind::docker || cache::exists("sandboxes");
  if (local) {
    if (auto swept = local::sweep_sandboxes().map(report("sandboxes")); !swept) return swept;
    if (flags.all) report("cache folders")(sweep_cache());
  }
  if (options->engine == EngineKind::docker) {
    auto swept = sweep_docker(*options, flags.all);
    // Whoever uses only such runtimes may have no Docker.
    if (swept || !local || !environment("DOCKER_HOST").empty() ||
        !is_one_of(swept.error().code, "engine_unreachable engine_denied"))
      return swept;
    tell("no containers are swept: " + swept.error().message);
    return 0;
  }
  if (options->engine == EngineKind::oci) return 0;
  return containerd::make_driver("runc", *options)->sweep().map(report("containers"));
}

}  // namespace

Command sweep_command() {
  const auto flags = std::make_shared<Flags>();
  Command command{"sweep",
                  "Remove sandboxes that have expired, or whose mayfly is gone",
                  {flag("--all", flags->all,
                        "Also remove mayfly's unused volumes, compiled images and cache folders")},
                  [flags](const auto& /*rest*/) { return sweep(*flags); }};
  flags->engine.add_to(command);
  return command;
}

}  // namespace mayfly::cli
