#include <fmt/core.h>

#include "backend/images/engine_sources.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/signals.hpp"

namespace mayfly::cli {
namespace {

struct Flags {
  EngineFlags engine;
  std::string name;
  std::optional<std::string> file;
};

Expected<void> check_name(const std::string& name) {
  if (name.size() < 256 && is_word(name, "._-/:@") && is_word(name.substr(0, 1), "_")) return {};
  return fail("usage", fmt::format("{} is not an image's name", quote(name)),
              "Give the one that the policy has, such as python:3.12-slim.");
}

Expected<int> import_image(const Flags& flags) {
  const auto options = check_name(flags.name).and_then([&] { return flags.engine.options(); });
  if (!options) return failure(options);
  std::stop_source stop;
  const Signals signals([&] { stop.request_stop(); });
  const auto unpack = [&](const std::string& folder) {
    return images::unpack_archive(*flags.file, flags.name, folder, stop.get_token());
  };
  const auto image = flags.file ? images::add(flags.name, {}, unpack)
                                : images::copy(images::engine_sources(*options), flags.name, tell,
                                               stop.get_token());
  if (signals.caught() != 0) return 128 + signals.caught();
  if (!image) return failure(image);
  if (!*image) {
    return fail("image_missing", "no engine that answers has the image " + flags.name,
                "Pull it there first, or give a FILE to import.");
  }
  print(fmt::format("imported {} {}", flags.name, (*image)->settings.id));
  return 0;
}

Expected<int> remove_image(const std::string& name) {
  const auto removed = check_name(name).and_then([&] { return images::forget(name); });
  if (!removed) return failure(removed);
  if (!*removed)
    return fail("image_missing", "the cache has no image " + name, "Check its name and its tag.");
  print("removed " + name);
  return 0;
}

}  // namespace

std::vector<Command> image_cache_commands() {
  const auto flags = std::make_shared<Flags>();
  const Option name = value("NAME", flags->name, "The image's name, as a policy has it");
  Command import{"image import",
                 "Unpack an image for the backends that need no Docker",
                 {name, value("FILE", flags->file,
                              "A root filesystem's tar, `docker save` output or an OCI archive, or "
                              "- for stdin (default: the engine's image)")},
                 [flags](const auto& /*rest*/) { return import_image(*flags); }};
  flags->engine.add_to(import);
  return {
      import,
      {"image remove", "Remove an image that was unpacked", {name}, [flags](const auto& /*rest*/) {
         return remove_image(flags->name);
       }}};
}

}  // namespace mayfly::cli
