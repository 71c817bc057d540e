#include "backend/images/finder.hpp"

#include <fmt/core.h>

#include "base/crypto.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"

namespace mayfly::images {
namespace {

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

// Those who need one image at the same time wait for the first one's copy.
Expected<cache::LockedFolder> wait_for_turn(const std::string& name, const std::stop_token& stop) {
  const auto turn = cache::folder("names/" + sha256(full_name(name)) + ".turn");
  if (!turn) return failure(turn);
  do {
    if (cache::LockedFolder held = cache::try_lock_exclusive(*turn); held.lock) return held;
  } while (sleep_for(50ms, stop));
  return cancelled();
}

}  // namespace

Expected<ImagePtr> copy(const Sources& sources, const std::string& name,
                        const std::function<void(std::string_view)>& on_progress,
                        const std::stop_token& stop) {
  for (const auto& source : sources) {
    const Origin origin{source->engine(), source->version_of(name, stop)};
    if (origin.version.empty()) continue;
    const auto is_there = [&](const Expected<ImagePtr>& image) {
      return !image || (*image && (*image)->origin.version == origin.version);
    };
    if (auto image = find(name); is_there(image)) return image;
    const auto turn = wait_for_turn(name, stop);
    if (!turn) return failure(turn);
    if (auto image = find(name); is_there(image)) return image;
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
    if (!cached || (*cached && (*cached)->origin.engine.empty())) return cached;
    auto current = copy(sources_, name, on_progress_, stop);
    if (!current || *current) return current;
    if (*cached) return cached;
  }
  // A name with packages may be a stranger's in the registry.
  for (const auto& source : sources_) {
    const std::string pulled = language.packages.empty() ? source->pull(language.images, stop) : "";
    if (pulled.empty()) continue;
    if (auto copied = copy(sources_, pulled, on_progress_, stop); !copied || *copied) return copied;
  }
  return stop.stop_requested() ? cancelled() : missing(language);
}

Expected<ImagePtr> Finder::look_in_cache(const Language& language, const std::stop_token& stop) {
  for (const std::string& name : language.images) {
    auto cached = find(name);
    if (!cached || (*cached && (*cached)->origin.engine.empty())) return cached;
    for (const auto& source : sources_) {
      const std::string version = source->version_of(name, stop);
      if (version.empty()) continue;
      return *cached && (*cached)->origin.version == version ? *cached : nullptr;
    }
    if (*cached) return cached;
  }
  return nullptr;
}

ImagePtr Finder::recall(const Language& language, const std::string& fingerprint) {
  const std::lock_guard lock(mutex_);
  const auto found = known_.find(language.images);
  if (found == known_.end()) return nullptr;
  Known& known = found->second;
  const bool due = !known.image->origin.engine.empty() && Clock::now() >= known.ask_again;
  if (known.fingerprint == fingerprint && !due) return known.image;
  // The other callers need not wait for the engine's answer.
  known.ask_again = Clock::now() + ask_every;
  return nullptr;
}

void Finder::remember(const Language& language, const ImagePtr& image,
                      const std::string& fingerprint) {
  const std::lock_guard lock(mutex_);
  if (image) {
    known_[language.images] = {image, fingerprint, Clock::now() + ask_every};
  } else {
    known_.erase(language.images);
  }
}

Expected<ImagePtr> Finder::get(const Language& language, const std::stop_token& stop) {
  const std::string now = fingerprint(language.images);
  if (ImagePtr known = recall(language, now)) return known;
  auto image = look_up(language, stop);
  if (image) remember(language, *image, now);
  return image;
}

bool Finder::is_current(const Language& language, const std::string& image_id,
                        const std::stop_token& stop) {
  const std::string now = fingerprint(language.images);
  if (const ImagePtr known = recall(language, now)) return known->settings.id == image_id;
  const auto image = look_in_cache(language, stop);
  if (!image) return true;
  remember(language, *image, now);
  return *image && (*image)->settings.id == image_id;
}

bool Finder::compile_bytecode(const Language& language, const std::string& name,
                              const std::stop_token& stop) {
  const ImagePtr cached = find(name).value_or(nullptr);
  for (const auto& source : sources_) {
    if (!cached || source->engine() != cached->origin.engine) continue;
    if (!source->compile_bytecode(name, language.run.front(), stop)) return false;
    remember(language, nullptr, "");
    return true;
  }
  return false;
}

Expected<std::string> Finder::first_present_name(const Language& language) {
  for (const std::string& name : language.images) {
    const auto cached = find(name);
    if (!cached) return failure(cached);
    if (*cached || std::ranges::any_of(sources_, [&](auto& source) {
          return !source->version_of(name, {}).empty();
        }))
      return name;
  }
  return missing(language);
}

}  // namespace mayfly::images
