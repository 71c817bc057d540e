#include <fmt/core.h>

#include "backend/docker/image_build.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/signals.hpp"
#include "plan/commands.hpp"
#include "policy/load.hpp"

namespace mayfly::cli {
namespace {

struct ImageBuildFlags {
  EngineFlags engine;
  std::string policy = "default";
  std::string base;
  docker::ImageRecipe recipe;
};

Expected<void> check_flags(const ImageBuildFlags& flags) {
  if (!flags.base.empty() && !is_word(flags.base, "._-/:@"))
    return fail("usage", fmt::format("--base {} is not an image's name", quote(flags.base)),
                "Give one such as python:3.12-slim.");
  if (contains(flags.recipe.index_url, "@")) {
    return fail("usage", "--index-url has credentials, which would stay in the image's history",
                "Use an index, or a proxy to it, that needs none.");
  }
  return {};
}

Expected<int> build(const ImageBuildFlags& flags) {
  const auto valid = check_flags(flags);
  if (!valid) return failure(valid);
  const auto options = flags.engine.docker_options("image build");
  if (!options) return failure(options);
  const auto policy = Policy::load(flags.policy);
  if (!policy) return failure(policy);
  docker::ImageRecipe recipe = flags.recipe;
  recipe.bases = flags.base.empty() ? shipped_policy("default")->languages.at("python").images
                                    : std::vector{flags.base};
  std::stop_source stop;
  const Signals signals([&] { stop.request_stop(); });
  docker::Engine engine(options->engine_address, options->engine_timeout);
  bool has_built_any = false;
  for (const auto& [name, language] : spec_of(*policy).languages) {
    if (language.packages.empty()) continue;
    if (!commands_for(spec_of(*policy), language).is_python) {
      return fail(
          "invalid_policy",
          fmt::format("languages.{} has packages, and only Python's can be installed", name),
          "Build that image with `docker build`, and leave out `packages`.");
    }
    const auto id = docker::build_image(engine, language, recipe, print_message, stop.get_token());
    if (!id) return failure(id);
    print(fmt::format("built {} {}", language.images.front(), printable(*id)));
    has_built_any = true;
  }
  if (has_built_any) return 0;
  return fail(
      "invalid_policy", fmt::format("the policy {} has no packages", quote(policy->name())),
      "List pinned ones under languages.python.packages, with an `image` name for the result.");
}

}  // namespace

Command image_build_command() {
  const auto flags = std::make_shared<ImageBuildFlags>();
  Command command{
      "image build",
      "Build the image that has a policy's packages",
      {policy_option(flags->policy),
       value("--base", flags->base, "The image to start from (default: the default policy's)"),
       value("--index-url", flags->recipe.index_url, "A package index other than PyPI"),
       value("--network", flags->recipe.network, "The engine's network to build in, such as host")},
      [flags](const auto& /*rest*/) { return build(*flags); }};
  flags->engine.add_to(command);
  return command;
}

}  // namespace mayfly::cli
