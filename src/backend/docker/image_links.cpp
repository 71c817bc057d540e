#include "backend/docker/image_links.hpp"

#include <cstdint>
#include <utility>

#include "backend/common/mount_points.hpp"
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
  const Targets* targets = links_.find(spec.image.id);
  if (targets == nullptr) return spec;
  const auto points = find_mount_points(spec, [&](const std::string& path) {
    const auto link = targets->find(path);
    if (link == targets->end()) return ImageEntry{ImageEntry::Kind::folder};
    return ImageEntry{ImageEntry::Kind::link, link->second};
  });
  if (points) spec.mounts = points->mounts;
  return spec;
}

Expected<void> ImageLinks::learn(const SandboxSpec& spec, const std::string& container_id,
                                 const std::stop_token& stop) {
  Targets found;
  const auto points = find_mount_points(spec, [&](const std::string& path) {
    auto entry = entry_in_container(engine_, container_id, path, stop);
    if (entry && entry->kind == ImageEntry::Kind::link) found[path] = entry->link_target;
    return entry;
  });
  if (!points) return failure(points);
  const std::lock_guard lock(mutex_);
  if (Targets* known = links_.find(spec.image.id)) found.merge(*known);
  links_.put(spec.image.id, std::move(found));
  return {};
}

}  // namespace mayfly::docker
