#include <fmt/core.h>

#include "backend/images/engine_sources.hpp"
#include "base/exit_code.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/signals.hpp"

namespace mayfly::cli {
namespace {

struct ImageCacheFlags {
  EngineFlags engine;
  std::string name;
  std::optional<std::string> file;
};

constexpr std::size_t max_name_size = 255;

Expected<void> check_name(const std::string& name) {
  const bool starts_well = is_word(name.substr(0, 1), "_");
  if (starts_well && name.size() <= max_name_size && is_word(name, "._-/:@")) return {};
  return fail("usage", fmt::format("{} is not an image's name", quote(name)),
              "Give the one that the policy has, such as python:3.12-slim.");
}

// Returns null if there is no file, and no engine has the image.
Expected<images::ImagePtr> add_to_cache(const ImageCacheFlags& flags, const RunnerOptions& options,
                                        const std::stop_token& stop) {
  if (!flags.file)
    return images::copy(images::engine_sources(options), flags.name, print_message, stop);
  return images::add(flags.name, {}, [&](const std::string& folder) {
    return images::unpack_archive(*flags.file, flags.name, folder, stop);
  });
}

Expected<int> import_image(const ImageCacheFlags& flags) {
  const auto valid = check_name(flags.name);
  if (!valid) return failure(valid);
  const auto options = flags.engine.options();
  if (!options) return failure(options);

  std::stop_source stop;
  const Signals signals([&] { stop.request_stop(); });
  const auto image = add_to_cache(flags, *options, stop.get_token());
  if (signals.caught() != 0) return exit_code_for_signal(signals.caught());
  if (!image) return failure(image);
  if (!*image) {
    return fail("image_missing", "no engine that answers has the image " + flags.name,
                "Pull it there first, or give a FILE to import.");
  }
  print(fmt::format("imported {} {}", flags.name, (*image)->settings.id));
  return 0;
}

Expected<int> remove_image(const std::string& name) {
  const auto valid = check_name(name);
  if (!valid) return failure(valid);
  const auto existed = images::remove_name(name);
  if (!existed) return failure(existed);
  if (!*existed) {
    return fail("image_missing", "the cache has no image " + name, "Check its name and its tag.");
  }
  print("removed " + name);
  return 0;
}

}  // namespace

std::vector<Command> image_cache_commands() {
  const auto flags = std::make_shared<ImageCacheFlags>();
  const Option name = value("NAME", flags->name, "The image's name, as a policy has it");
  const Option file = value("FILE", flags->file,
                            "A root filesystem's tar, `docker save` output or an OCI archive, or "
                            "- for stdin (default: the engine's image)");
  Command import_command{"image import",
                         "Unpack an image for the backends that need no Docker",
                         {name, file},
                         [flags](const auto& /*rest*/) { return import_image(*flags); }};
  flags->engine.add_to(import_command);
  const Command remove_command{
      "image remove", "Remove an image that was unpacked", {name}, [flags](const auto& /*rest*/) {
        return remove_image(flags->name);
      }};
  return {import_command, remove_command};
}

}  // namespace mayfly::cli
