#include "backend/docker/image_links.hpp"

#include <algorithm>
#include <cstdint>

#include "backend/images/description.hpp"
#include "base/crypto.hpp"
#include "base/text.hpp"

namespace mayfly::docker {
namespace {

// The engine reports a file's mode as Go's fs.FileMode has it.
constexpr std::uint64_t go_folder_bit = std::uint64_t{1} << 31U;
constexpr std::uint64_t go_link_bit = std::uint64_t{1} << 27U;

Expected<ImageEntry> entry_in_container(Engine& engine, const std::string& container_id,
                                        const std::string& path, const std::stop_token& stop) {
  auto reply =
      engine.call({.method = "HEAD",
                   .path = "/containers/" + container_id + "/archive?path=" + url_escape(path),
                   .stop = stop});
  if (!reply) return failure(reply);
  if (reply->status == 404) return ImageEntry{};
  if (!succeeded(*reply)) return refusal("look at " + quote(path), *reply);
  const Json status =
      parse_reply(from_base64(reply->headers["x-docker-container-path-stat"]).value_or(""));
  if (!status.is_object()) return refusal("describe " + quote(path), *reply);
  const auto mode = static_cast<std::uint64_t>(images::whole_number_of(member(status, "mode")));
  if ((mode & go_link_bit) != 0) {
    return ImageEntry{ImageEntry::Kind::link, text_of(member(status, "linkTarget"))};
  }
  return ImageEntry{(mode & go_folder_bit) != 0 ? ImageEntry::Kind::folder
                                                : ImageEntry::Kind::file};
}

}  // namespace

SandboxSpec ImageLinks::follow(SandboxSpec spec) {
  // The other runtimes follow links themselves.
  if (!spec.runtime.traits.is_gvisor()) return spec;
  const std::lock_guard lock(mutex_);
  const auto points = find_mount_points(spec, [&](const std::string& path) {
    const ImageEntry* known = entries_.find({spec.image.id, path});
    const bool is_link = known != nullptr && known->kind == ImageEntry::Kind::link;
    return is_link ? *known : ImageEntry{ImageEntry::Kind::folder};
  });
  if (points) spec.mounts = points->mounts;
  return spec;
}

Expected<void> ImageLinks::learn(const SandboxSpec& spec, const std::string& container_id,
                                 const std::stop_token& stop) {
  const auto points = find_mount_points(spec, [&](const std::string& path) {
    return look_up({spec.image.id, path}, container_id, stop);
  });
  if (!points) return failure(points);
  return {};
}

Expected<void> ImageLinks::learn_above_folders(const SandboxSpec& spec,
                                               const std::string& container_id,
                                               const std::stop_token& stop) {
  const auto points = find_mount_points(spec, [&](const std::string& path) -> Expected<ImageEntry> {
    const bool is_own_path =
        std::ranges::count(spec.mounts.scratch, path, &ScratchFolder::path) > 0;
    if (is_own_path) return ImageEntry{ImageEntry::Kind::folder};
    return look_up({spec.image.id, path}, container_id, stop);
  });
  if (!points) return failure(points);
  return {};
}

Expected<ImageEntry> ImageLinks::look_up(const Place& place, const std::string& container_id,
                                         const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (const ImageEntry* known = entries_.find(place)) return *known;
  lock.unlock();

  auto entry = entry_in_container(engine_, container_id, place.second, stop);
  if (entry) {
    lock.lock();
    entries_.put(place, *entry);
  }
  return entry;
}

}  // namespace mayfly::docker
