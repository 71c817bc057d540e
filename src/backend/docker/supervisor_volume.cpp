#include "backend/docker/supervisor_volume.hpp"

#include <fmt/core.h>

#include "backend/backend.hpp"
#include "backend/docker/create_body.hpp"
#include "backend/docker/podman.hpp"
#include "backend/docker/sweep.hpp"
#include "backend/docker/tar.hpp"
#include "base/crypto.hpp"
#include "base/text.hpp"
#include "policy/load.hpp"
#include "wire/frames.hpp"

namespace mayfly::docker {
namespace {

constexpr std::string_view marker = "filled";
constexpr std::chrono::seconds lock_lifetime = 60s;
constexpr const char* token_label = "mayfly.filler";

std::string archive() {
  std::string tar;
  for (const char* folder : {"python/", "python/_mayfly/"}) append_entry(tar, folder, "");
  for (const EmbeddedFile& file : guest_files()) append_entry(tar, file.name, file.content);
  append_entry(tar, marker, "");
  return finish_tar(std::move(tar));
}

Expected<bool> is_filled(Engine& engine, const std::string& container,
                         const std::stop_token& stop) {
  const auto reply = engine.call({.method = "HEAD",
                                  .path = fmt::format("/containers/{}/archive?path={}/{}",
                                                      container, wire::volume_path, marker),
                                  .stop = stop});
  if (!reply) return failure(reply);
  if (reply->status != 404 && !succeeded(*reply))
    return refusal("read the supervisor's volume", *reply);
  return succeeded(*reply);
}

// Removes the filler if it has our token, or is abandoned. By id, since the name may pass on.
void release(Engine& engine, const std::string& filler, const std::string& token) {
  const auto found =
      engine.json("inspect a container", {.path = "/containers/" + filler + "/json"});
  if (!found) return;
  Labels labels = labels_of(member(*found, "Config"));
  if (labels[token_label] == token || is_abandoned(labels)) {
    std::ignore = engine.remove(url_escape(text_of(member(*found, "Id"))));
  }
}

// The filler is a container that never starts. Its name is the lock: a second writer would rewrite
// the supervisor under sandboxes that already run it. False if someone else holds it.
Expected<bool> try_to_fill(Engine& engine, const std::string& filler, const Json& body,
                           const std::stop_token& stop) {
  const auto created =
      engine.call({.method = "POST",
                   .path = "/containers/create?name=" + filler,
                   .body = dump(engine.is_podman() ? podman::translate(body) : body),
                   .stop = stop,
                   .stop_grace = 2s});
  if (!created) return failure(created);
  // Podman 4 says so with a 500.
  if (created->status == 409 || contains(message_of(*created), "already in use")) return false;
  if (!succeeded(*created))
    return refusal("create the container that fills the supervisor's volume", *created);
  auto filled = is_filled(engine, filler, stop);
  if (!filled || *filled) return filled;
  return engine
      .json("fill the supervisor's volume",
            {.method = "PUT",
             .path = fmt::format("/containers/{}/archive?path={}", filler, wire::volume_path),
             .body = archive(),
             .content_type = "application/x-tar",
             .stop = stop})
      .map([](const Json& /*empty*/) { return true; });
}

}  // namespace

const std::string& supervisor_volume() {
  static const std::string name = [] {
    std::string digests;
    for (const EmbeddedFile& file : guest_files()) digests.append(file.name).append(file.sha256);
    return "mayfly-supervisor-" + sha256(digests).substr(0, 24);
  }();
  return name;
}

Expected<void> ensure_supervisor(Engine& engine, const std::string& container,
                                 const std::string& image_id,
                                 const std::vector<std::string>& image_volumes,
                                 const std::stop_token& stop) {
  const std::string filler = supervisor_volume() + "-filler";
  const Deadline deadline = Clock::now() + lock_lifetime + 5s;
  while (Clock::now() < deadline) {
    auto filled = is_filled(engine, container, stop);
    if (filled && !*filled) {
      const std::string token = random_hex(8);
      Fit unlimited;
      unlimited.unenforced = {"memory", "cpus", "processes"};
      Json body = create_body(*shipped_policy("default"),
                              {image_id, image_volumes, supervisor_volume(), unlimited});
      body["HostConfig"]["Mounts"][0]["ReadOnly"] = false;
      body["Labels"] = owner_labels(lock_lifetime);
      body["Labels"][token_label] = token;
      filled = try_to_fill(engine, filler, body, stop);
      release(engine, filler, token);
    }
    if (!filled) return failure(filled);
    if (*filled) return {};
    if (!sleep_for(50ms, stop)) return cancelled();
  }
  return fail_for_now("engine_error",
                      "another process does not finish filling the supervisor's volume",
                      "Run `docker rm -f " + filler + "`.");
}

}  // namespace mayfly::docker
