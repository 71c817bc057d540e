#include "backend/docker/supervisor_volume.hpp"

#include <fmt/core.h>

#include "backend/common/archive_writer.hpp"
#include "backend/common/guest_files.hpp"
#include "backend/docker/create_body.hpp"
#include "backend/docker/podman.hpp"
#include "backend/docker/sweep.hpp"
#include "base/crypto.hpp"
#include "base/text.hpp"
#include "plan/resolve.hpp"
#include "policy/load.hpp"
#include "wire/frames.hpp"

namespace mayfly::docker {
namespace {

// This file is written last, so a volume that has it is complete.
constexpr const char* marker = "filled";
constexpr std::chrono::seconds lock_lifetime = 60s;
constexpr const char* token_label = "mayfly.filler";

Expected<std::string> volume_contents() {
  std::vector<ArchiveEntry> entries{{.path = "python", .is_folder = true},
                                    {.path = "python/_mayfly", .is_folder = true},
                                    {.path = "node", .is_folder = true},
                                    {.path = "bash", .is_folder = true}};
  for (const EmbeddedFile& file : guest_files()) {
    entries.push_back({std::string(file.name), std::string(file.content)});
  }
  entries.push_back({marker});
  return write_archive(ArchiveFormat::tar, entries);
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

// The filler never starts, so it asks for no runtime and for no limit that the host could lack.
Json filler_body(const Image& image, const std::string& token) {
  const PolicySpec& policy = *shipped_policy("default");
  const Language& any_language = policy.languages.begin()->second;
  SandboxSpec spec = resolve(policy, any_language, ideal_host(policy.runtimes.front())).value();
  spec.runtime = {};
  spec.image = image;
  spec.limits.unenforced = {all_limits.begin(), all_limits.end()};

  Json body = create_body(spec, supervisor_volume());
  body["HostConfig"]["Mounts"][0]["ReadOnly"] = false;
  body["Labels"] = owner_labels(lock_lifetime);
  body["Labels"][token_label] = token;
  return body;
}

// Removes the filler if it has our token or is abandoned. The removal goes by id, because the name
// may meanwhile pass to another process's filler.
void release_filler(Engine& engine, const std::string& filler, const std::string& token) {
  const auto found =
      engine.json("inspect a container", {.path = "/containers/" + filler + "/json"});
  if (!found) return;
  Labels labels = labels_of(member(*found, "Config"));
  if (labels[token_label] == token || is_abandoned(labels)) {
    std::ignore = engine.remove(url_escape(text_of(member(*found, "Id"))));
  }
}

// The filler is a container that never starts. Its name is the lock: a second writer would rewrite
// the supervisor under sandboxes that already run it. Returns false if another process holds it.
Expected<bool> try_to_fill(Engine& engine, const std::string& filler, const Json& body,
                           const std::stop_token& stop) {
  const auto created =
      engine.call({.method = "POST",
                   .path = "/containers/create?name=" + filler,
                   .body = dump(engine.is_podman() ? podman::adapt_create_body(body) : body),
                   .stop = stop,
                   .stop_grace = 2s});
  if (!created) return failure(created);
  // Docker refuses a name that is taken with a 409, and Podman 4 with a 500.
  const bool is_taken = created->status == 409 || contains(message_of(*created), "already in use");
  if (is_taken) return false;
  if (!succeeded(*created))
    return refusal("create the container that fills the supervisor's volume", *created);
  auto filled = is_filled(engine, filler, stop);
  if (!filled || *filled) return filled;

  const auto contents = volume_contents();
  if (!contents) return failure(contents);
  const auto written =
      engine.json("fill the supervisor's volume",
                  {.method = "PUT",
                   .path = fmt::format("/containers/{}/archive?path={}", filler, wire::volume_path),
                   .body = *contents,
                   .content_type = "application/x-tar",
                   .stop = stop});
  if (!written) return failure(written);
  return true;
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

Expected<void> ensure_supervisor(Engine& engine, const std::string& container, const Image& image,
                                 const std::stop_token& stop) {
  const std::string filler = supervisor_volume() + "-filler";
  const Deadline deadline = Clock::now() + lock_lifetime + 5s;
  while (Clock::now() < deadline) {
    auto filled = is_filled(engine, container, stop);
    if (filled && !*filled) {
      const std::string token = random_hex(8);
      filled = try_to_fill(engine, filler, filler_body(image, token), stop);
      release_filler(engine, filler, token);
    }
    if (!filled) return failure(filled);
    if (*filled) return {};
    if (!sleep_for(50ms, stop)) return cancelled();
  }
  return fail_retryable("engine_error",
                        "another process does not finish filling the supervisor's volume",
                        "Run `docker rm -f " + filler + "`.");
}

}  // namespace mayfly::docker
