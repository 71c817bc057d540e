#include "backend/docker/image_build.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "backend/docker/build.hpp"
#include "backend/docker/compiled_images.hpp"
#include "backend/docker/images.hpp"
#include "base/text.hpp"

namespace mayfly::docker {
namespace {

constexpr const char* packages_label = "mayfly.packages";

Expected<void> check_packages(const Language& language) {
  for (const std::string& package : language.packages) {
    const bool is_pinned =
        contains(package, "==") && package.find_first_of("*@/") == std::string::npos;
    if (is_pinned) continue;
    return fail("invalid_policy", fmt::format("the package {} is not pinned", quote(package)),
                "Write it as name==version.");
  }
  return {};
}

Expected<void> check_name_is_ours(Engine& engine, const std::string& name,
                                  const std::stop_token& stop) {
  const auto reply = engine.call({.path = "/images/" + name + "/json", .stop = stop});
  if (!reply) return failure(reply);
  if (reply->status == 404) return {};
  const Json details = parse_reply(reply->body);
  if (member(member(details, "Config"), "Labels").contains(packages_label)) return {};
  return fail(
      "image_exists",
      fmt::format("the engine has an image {} that this command did not build", name),
      fmt::format("Give the language another `image` in the policy, or run `docker rmi {}`.",
                  name));
}

// The commands are in the exec form, so that no shell reads the packages' names.
std::string dockerfile(const Language& language, const Image& base, const ImageRecipe& recipe) {
  const std::string& python = language.run.front();
  Json install{"env",
               "PIP_BREAK_SYSTEM_PACKAGES=1",
               "PIP_ROOT_USER_ACTION=ignore",
               python,
               "-m",
               "pip",
               "install",
               "--no-cache-dir",
               "--disable-pip-version-check",
               "--retries=1"};
  if (!recipe.index_url.empty()) install.push_back("--index-url=" + recipe.index_url);
  for (const std::string& package : language.packages) install.push_back(package);
  return fmt::format("FROM {}\nUSER 0\nRUN {}\n{}", base.id, dump(install), compile_step(python));
}

// An engine with no bridge, such as quickstart's, has only the host's network to offer.
std::string network_for(Engine& engine, const ImageRecipe& recipe, const std::stop_token& stop) {
  if (!recipe.network.empty()) return recipe.network;
  const auto bridge = engine.call({.path = "/networks/bridge", .stop = stop});
  return bridge && bridge->status == 404 ? "host" : "default";
}

Expected<Image> find_or_pull(Engine& engine, const std::vector<std::string>& names,
                             const std::function<void(std::string_view)>& on_progress,
                             const std::stop_token& stop) {
  const auto found = find_image(engine, names, stop);
  if (!found) return failure(found);
  if (*found) return **found;
  return pull_image(engine, names, on_progress, stop);
}

}  // namespace

Expected<std::string> build_image(Engine& engine, const Language& language,
                                  const ImageRecipe& recipe,
                                  const std::function<void(std::string_view)>& on_progress,
                                  const std::stop_token& stop) {
  const std::string& name = language.images.front();
  if (contains(name, "@") || std::ranges::count(recipe.bases, name) > 0) {
    return fail(
        "invalid_policy", fmt::format("the image's name {} is its base's, or has a digest", name),
        "Give the language an `image` name of its own in the policy, such as myteam/python.");
  }
  const auto pinned = check_packages(language);
  if (!pinned) return failure(pinned);
  const auto replaceable = check_name_is_ours(engine, name, stop);
  if (!replaceable) return failure(replaceable);
  const auto base = find_or_pull(engine, recipe.bases, on_progress, stop);
  if (!base) return failure(base);

  const Build build{.dockerfile = dockerfile(language, *base, recipe),
                    .name = name,
                    .network = network_for(engine, recipe, stop),
                    .labels = {{packages_label, join(language.packages, " ")}}};
  auto id = run_build(engine, build, on_progress, stop);
  if (id || id.error().code != "image_build_failed") return id;
  return fail(
      "image_build_failed",
      fmt::format("cannot build {} from {}: {}", name, base->name, id.error().message),
      "See pip's lines above; the base needs pip, and a package index in reach (--index-url)." +
          offline_fix(language.images));
}

}  // namespace mayfly::docker
