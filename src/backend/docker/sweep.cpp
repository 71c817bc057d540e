#include "backend/docker/sweep.hpp"

#include <optional>

#include "backend/docker/create_body.hpp"
#include "base/text.hpp"

namespace mayfly::docker {
namespace {

std::string filter_by(const char* label) {
  return "filters=" + url_escape(dump({{"label", Json::array({label})}}));
}

}  // namespace

Labels labels_of(const Json& holder) {
  Labels labels;
  for (const auto& label : member(holder, "Labels").items())
    labels[label.key()] = text_of(label.value());
  return labels;
}

Expected<std::vector<std::string>> sweep_containers(
    Engine& engine, const std::function<bool(const std::string& name)>& is_orphan) {
  const auto containers =
      engine.json("list containers", {.path = "/containers/json?all=1&" + filter_by(owner_label)});
  if (!containers) return failure(containers);
  std::vector<std::string> removed;
  std::optional<Error> last_error;
  for (const Json& container : *containers) {
    const Json& names = member(container, "Names");
    // `docker commit` copies labels into an image, and so into other people's containers.
    if (names.empty() || !text_of(names.front()).starts_with("/mayfly-")) continue;
    const std::string name = text_of(names.front()).substr(1);
    const bool is_unowned = is_abandoned(labels_of(container)) || (is_orphan && is_orphan(name));
    if (!is_unowned) continue;

    const auto existed = engine.remove(url_escape(text_of(member(container, "Id"))));
    if (existed) {
      if (*existed) removed.push_back(name);
      continue;
    }
    // A container that the engine refuses to remove must not shield the rest.
    if (existed.error().code != "engine_error") return failure(existed);
    last_error = existed.error();
  }
  if (last_error) return Failure(*last_error);
  return removed;
}

Expected<bool> remove_if_unused(Engine& engine, const std::string& path, const std::string& what) {
  const auto reply = engine.call({.method = "DELETE", .path = path});
  if (!reply) return failure(reply);
  if (succeeded(*reply)) return true;
  if (reply->status == 404 || reply->status == 409) return false;
  return refusal("remove " + what, *reply);
}

Expected<std::vector<std::string>> sweep_volumes(Engine& engine) {
  const auto volumes = engine.json("list volumes", {.path = "/volumes?" + filter_by(volume_label)});
  if (!volumes) return failure(volumes);
  std::vector<std::string> removed;
  for (const Json& volume : member(*volumes, "Volumes")) {
    const std::string name = text_of(member(volume, "Name"));
    const auto was_removed =
        remove_if_unused(engine, "/volumes/" + url_escape(name), "the volume " + name);
    if (!was_removed) return failure(was_removed);
    if (*was_removed) removed.push_back(name);
  }
  return removed;
}

}  // namespace mayfly::docker
