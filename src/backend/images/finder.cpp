#include "backend/images/finder.hpp"

#include <fmt/core.h>

#include "backend/images/description.hpp"
#include "base/crypto.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "policy/image_names.hpp"

namespace mayfly::images {
namespace {

// An engine is asked this often whether the original of a copied image has changed.
constexpr auto ask_every = 5s;

Failure missing(const Language& language) {
  const std::string& name = language.images.front();
  return fail(
      "image_missing",
      fmt::format("the cache has no image {}, nor has an engine that answers",
                  join(language.images, " or ")),
      fmt::format("{}Run `mayfly image import {} FILE` with a root filesystem's tar, the output of "
                  "`docker save`, or an OCI archive.",
                  language.packages.empty() ? "" : "Build it on Docker with `mayfly image build`. ",
                  name));
}

// Processes that need the same image at once wait here while the first one copies it.
Expected<cache::LockedFolder> wait_for_turn(const std::string& name, const std::stop_token& stop) {
  const auto path = cache::folder("names/" + sha256(full_name(name)) + ".turn");
  if (!path) return failure(path);
  do {
    cache::LockedFolder turn = cache::try_lock_exclusive(*path);
    if (turn.lock) return turn;
  } while (sleep_for(50ms, stop));
  return cancelled();
}

// Whether a look-up is over, because it has found an image or has failed.
bool is_conclusive(const Expected<ImagePtr>& outcome) { return !outcome || *outcome != nullptr; }

// Returns null unless the cache has that version of the image.
Expected<ImagePtr> find_version(const std::string& name, const std::string& version) {
  auto image = find(name);
  if (image && *image && (*image)->origin.version != version) return nullptr;
  return image;
}

// An imported image is not the copy of an engine's, so it cannot be out of date.
bool is_imported(const ImagePtr& image) { return image && image->origin.engine.empty(); }

// Returns the version that the first engine with the image has, or nothing.
std::string first_version(const Sources& sources, const std::string& name,
                          const std::stop_token& stop) {
  for (const auto& source : sources) {
    std::string version = source->version_of(name, stop);
    if (!version.empty()) return version;
  }
  return "";
}

ImageInfo description_of(const CachedImage& image) {
  ImageInfo info = image.settings.original;
  info.names = {short_image_name(image.name)};
  return info;
}

}  // namespace

Expected<ImagePtr> copy(const Sources& sources, const std::string& name,
                        const std::function<void(std::string_view)>& on_progress,
                        const std::stop_token& stop) {
  for (const auto& source : sources) {
    const Origin origin{source->engine(), source->version_of(name, stop)};
    if (origin.version.empty()) continue;
    auto cached = find_version(name, origin.version);
    if (is_conclusive(cached)) return cached;

    const auto turn = wait_for_turn(name, stop);
    if (!turn) return failure(turn);
    // Another process may have copied the image while this one waited.
    cached = find_version(name, origin.version);
    if (is_conclusive(cached)) return cached;

    if (on_progress) on_progress(fmt::format("unpacking {} from {}", name, origin.engine));
    return add(name, origin, [&](const std::string& folder) {
      return source->unpack(name, origin.version, folder, stop);
    });
  }
  if (stop.stop_requested()) return cancelled();
  return nullptr;
}

Expected<ImagePtr> Finder::look_up(const Language& language, const std::stop_token& stop) {
  for (const std::string& name : language.images) {
    auto cached = find(name);
    if (!cached || is_imported(*cached)) return cached;
    auto copied = copy(sources_, name, on_progress_, stop);
    if (is_conclusive(copied)) return copied;
    // No engine that answers has the image, so an older copy is the best that there is.
    if (*cached) return cached;
  }
  // An image with packages is never pulled, because its name may be a stranger's in the registry.
  if (language.packages.empty()) {
    for (const auto& source : sources_) {
      const auto pulled = source->pull(language.images, stop);
      if (!pulled)
        return fail("image_missing", pulled.error().message, missing(language).value().fix);
      if (pulled->empty()) continue;
      auto copied = copy(sources_, *pulled, on_progress_, stop);
      if (is_conclusive(copied)) return copied;
    }
  }
  if (stop.stop_requested()) return cancelled();
  return missing(language);
}

Expected<ImagePtr> Finder::look_in_cache(const Language& language, const std::stop_token& stop) {
  for (const std::string& name : language.images) {
    auto cached = find(name);
    if (!cached || is_imported(*cached)) return cached;
    const std::string version = first_version(sources_, name, stop);
    if (!version.empty()) {
      const bool is_up_to_date = *cached && (*cached)->origin.version == version;
      return is_up_to_date ? *cached : nullptr;
    }
    if (*cached) return cached;
  }
  return nullptr;
}

ImagePtr Finder::recall(const Language& language, const std::string& fingerprint) {
  const std::lock_guard lock(mutex_);
  Known* known = known_.find(language.images);
  if (known == nullptr) return nullptr;
  const bool must_ask_engine = !is_imported(known->image) && Clock::now() >= known->ask_again;
  if (known->fingerprint == fingerprint && !must_ask_engine) return known->image;
  // This caller asks the engine. The others go on with the known image, and need not wait.
  known->ask_again = Clock::now() + ask_every;
  return nullptr;
}

void Finder::remember(const Language& language, const ImagePtr& image,
                      const std::string& fingerprint) {
  const std::lock_guard lock(mutex_);
  known_.put(language.images, {image, fingerprint, Clock::now() + ask_every});
}

void Finder::forget(const Language& language) {
  const std::lock_guard lock(mutex_);
  known_.erase(language.images);
}

void Finder::forget_replaced() {
  const std::lock_guard lock(mutex_);
  known_.erase_if([](const std::vector<std::string>& names, const Known& known) {
    return known.fingerprint != fingerprint(names);
  });
}

Expected<ImagePtr> Finder::get(const Language& language, const std::stop_token& stop) {
  const std::string current_fingerprint = fingerprint(language.images);
  ImagePtr known = recall(language, current_fingerprint);
  if (known) return known;
  auto image = look_up(language, stop);
  if (image) remember(language, *image, current_fingerprint);
  return image;
}

bool Finder::is_current(const Language& language, const std::string& image_id,
                        const std::stop_token& stop) {
  const std::string current_fingerprint = fingerprint(language.images);
  const ImagePtr known = recall(language, current_fingerprint);
  if (known) return known->settings.id == image_id;

  const auto image = look_in_cache(language, stop);
  // A cache that cannot be read says nothing about the image.
  if (!image) return true;
  if (!*image) {
    forget(language);
    return false;
  }
  remember(language, *image, current_fingerprint);
  return (*image)->settings.id == image_id;
}

bool Finder::compile_bytecode(const Language& language, const std::string& name,
                              const std::stop_token& stop) {
  const ImagePtr cached = find(name).value_or(nullptr);
  if (!cached) return false;
  for (const auto& source : sources_) {
    if (source->engine() != cached->origin.engine) continue;
    if (!source->compile_bytecode(name, language.run.front(), stop)) return false;
    forget(language);
    return true;
  }
  return false;
}

Expected<std::string> Finder::first_present_name(const Language& language) {
  for (const std::string& name : language.images) {
    const auto cached = find(name);
    if (!cached) return failure(cached);
    if (*cached || !first_version(sources_, name, {}).empty()) return name;
  }
  return missing(language);
}

Expected<std::optional<ImageInfo>> Finder::look_up_description(const std::string& name,
                                                               const std::stop_token& stop) {
  const auto cached = find(name);
  if (!cached) return failure(cached);
  if (is_imported(*cached)) return description_of(**cached);
  for (const auto& source : sources_) {
    auto info = source->describe(name, stop);
    if (!info || *info) return info;
  }
  if (stop.stop_requested()) return cancelled();
  if (*cached) return description_of(**cached);
  return std::nullopt;
}

std::optional<ImageInfo> Finder::recall_description(const std::string& name,
                                                    const std::string& fingerprint) {
  const std::lock_guard lock(mutex_);
  Described* known = described_.find(name);
  if (known == nullptr || known->fingerprint != fingerprint) return std::nullopt;
  if (Clock::now() < known->ask_again) return known->info;
  // This caller asks the engine. The others go on with the known description.
  known->ask_again = Clock::now() + ask_every;
  return std::nullopt;
}

Expected<std::optional<ImageInfo>> Finder::describe(const std::string& name,
                                                    const std::stop_token& stop) {
  const std::string current_fingerprint = fingerprint({name});
  auto known = recall_description(name, current_fingerprint);
  if (known) return known;
  auto info = look_up_description(name, stop);
  const std::lock_guard lock(mutex_);
  if (info && *info) {
    described_.put(name, {**info, current_fingerprint, Clock::now() + ask_every});
  } else {
    described_.erase(name);
  }
  return info;
}

Expected<std::vector<ImageInfo>> Finder::list(const std::stop_token& stop) {
  const auto cached = find_all();
  if (!cached) return failure(cached);
  std::vector<ImageInfo> listed;
  for (const ImagePtr& image : *cached) {
    if (is_imported(image)) add_to_list(listed, description_of(*image));
  }
  for (const auto& source : sources_) {
    for (ImageInfo& info : source->list(stop)) add_to_list(listed, std::move(info));
  }
  for (const ImagePtr& image : *cached) add_to_list(listed, description_of(*image));
  if (stop.stop_requested()) return cancelled();
  return listed;
}

}  // namespace mayfly::images
