#include "backend/docker/compiled_images.hpp"

#include <fmt/core.h>

#include "backend/docker/build.hpp"
#include "backend/docker/sweep.hpp"
#include "base/embedded.hpp"
#include "base/text.hpp"

namespace mayfly {

/// Returns compile_bytecode.py. The build generates this function.
EmbeddedFiles build_files();

namespace docker {
namespace {

constexpr std::string_view repository = "localhost/mayfly/compiled:";
constexpr const char* base_label = "mayfly.compiled-from";
constexpr std::size_t tag_digits = 24;

std::string compiled_name(const Image& base) {
  const std::string digest = base.id.substr(base.id.find(':') + 1);
  return fmt::format("{}{}", repository, digest.substr(0, tag_digits));
}

}  // namespace

Expected<std::optional<Image>> CompiledImages::find(const std::vector<std::string>& names,
                                                    const std::stop_token& stop) {
  auto image = find_image(engine_, names, stop);
  if (!image || !*image) return image;
  const auto compiled = find_image(engine_, {compiled_name(**image)}, stop);
  if (!compiled) return failure(compiled);
  if (*compiled) (*image)->id = (*compiled)->id;
  return image;
}

bool CompiledImages::derive(const std::string& name, const std::string& python,
                            const std::stop_token& stop) {
  const auto turn = one_build_.enter(stop);
  if (!turn) return false;
  const auto base = find_image(engine_, {name}, stop).value_or(std::nullopt);
  if (!base || failed_.contains(base->id)) return false;
  const std::string target = compiled_name(*base);
  const auto existing = find_image(engine_, {target}, stop);
  if (existing && *existing) return true;

  report(fmt::format("{} has no Python bytecode, so it is compiled once into {}", name, target));
  const Build build{
      .dockerfile = fmt::format("FROM {}\nUSER 0\n{}", base->id, compile_step(python)),
      .name = target,
      .network = "none",
      .labels = {{base_label, name}}};
  const auto on_output = [&](std::string_view line) {
    if (line.starts_with("compiled ")) report(fmt::format("{}: {}", name, line));
  };
  const auto built = run_build(engine_, build, on_output, stop);
  if (built) return true;
  if (stop.stop_requested()) return false;
  if (!built.error().retryable) failed_.insert(base->id);
  report(fmt::format("cannot compile {}, so it is used as it is and imports are slower: {}", name,
                     built.error().message));
  return false;
}

void CompiledImages::report(const std::string& line) const {
  if (on_progress_) on_progress_(line);
}

bool is_compiled_name(std::string_view name) { return name.starts_with(repository); }

std::string compile_step(const std::string& python) {
  const std::string program(build_files().front().content);
  return fmt::format("RUN {}\n", dump(Json::array({python, "-c", program})));
}

Expected<std::vector<std::string>> sweep_compiled_images(Engine& engine) {
  const Json filters{{"label", Json::array({base_label})}};
  const auto images =
      engine.json("list images", {.path = "/images/json?filters=" + url_escape(dump(filters))});
  if (!images) return failure(images);
  std::vector<std::string> removed;
  for (const Json& image : *images) {
    for (const Json& tag : member(image, "RepoTags")) {
      // A user's own image that is built on one of ours has the label too.
      const std::string name = text_of(tag);
      if (!is_compiled_name(name)) continue;
      const auto was_removed = remove_if_unused(engine, "/images/" + name, "the image " + name);
      if (!was_removed) return failure(was_removed);
      if (*was_removed) removed.push_back(name);
    }
  }
  return removed;
}

}  // namespace docker
}  // namespace mayfly
