#include "backend/docker/sweep.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "cli/command.hpp"

namespace mayfly::cli {
namespace {

struct Flags {
  EngineFlags engine;
  bool all = false;
};

Expected<int> sweep(const Flags& flags) {
  const auto options = flags.engine.options();
  if (!options) return failure(options);
  docker::Engine engine(options->engine_address, options->engine_timeout);
  const auto report = [](const char* kind) {
    return [kind](const std::vector<std::string>& names) {
      for (const std::string& name : names) print("removed " + printable(name));
      print(fmt::format("{} removed: {}", kind, names.size()));
      return 0;
    };
  };
  auto swept = docker::sweep_containers(engine).map(report("containers"));
  return swept && flags.all ? docker::sweep_volumes(engine).map(report("volumes")) : swept;
}

}  // namespace

Command sweep_command() {
  const auto flags = std::make_shared<Flags>();
  Command command{"sweep",
                  "Remove containers that have expired, or whose mayfly is gone",
                  {flag("--all", flags->all, "Also remove mayfly's unused volumes")},
                  [flags](const auto& /*rest*/) { return sweep(*flags); }};
  flags->engine.add_to(command);
  return command;
}

}  // namespace mayfly::cli
