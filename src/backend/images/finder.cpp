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
Expected<cache::Held> wait_for_turn(const std::string& name, const std::stop_token& stop) {
  const auto turn = cache::folder("names/" + sha256(full_name(name)) + ".turn");
  if (!turn) return failure(turn);
  do {
    if (cache::Held held = cache::seize(*turn); held.lock) return held;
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
  const std::string& first = language.images.front();
  if (language.packages.empty() &&
      std::ranges::any_of(sources_, [&](auto& source) { return source->pull(first, stop); })) {
    if (auto copied = copy(sources_, first, on_progress_, stop); !copied || *copied) return copied;
  }
  return stop.stop_requested() ? cancelled() : missing(language);
}

Expected<ImagePtr> Finder::get(const Language& language, const std::stop_token& stop) {
  const std::string now = fingerprint(language.images);
  if (const std::lock_guard lock(mutex_); known_.contains(language.images)) {
    Known& known = known_[language.images];
    const bool due = !known.image->origin.engine.empty() && Clock::now() >= known.ask_again;
    if (known.fingerprint == now && !due) return known.image;
    // The other callers need not wait for the engine's answer.
    known.ask_again = Clock::now() + ask_every;
  }
  auto image = look_up(language, stop);
  const std::lock_guard lock(mutex_);
  if (image) known_[language.images] = {*image, now, Clock::now() + ask_every};
  return image;
}

Expected<std::string> Finder::peek(const Language& language) {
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
