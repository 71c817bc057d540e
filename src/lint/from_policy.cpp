#include <fmt/core.h>

#include <utility>

#include "lint/model.hpp"
#include "policy/load.hpp"

namespace mayfly::linter {
namespace {

// The origin under this key is where a file inherits the settings that it does not write itself.
constexpr const char* inherited_key = "";

// Whether the key was written in the user's files, and not in a policy that mayfly ships.
bool is_written_by_user(const PolicySpec& policy, const std::string& key) {
  const auto origin = policy.origins.find(key);
  return origin != policy.origins.end() && !origin->second.shipped;
}

void add_items(const PolicySpec& policy, const std::string& key,
               const std::vector<std::string>& items, std::vector<Located<std::string>>& target) {
  for (std::size_t index = 0; index < items.size(); ++index) {
    target.push_back({items[index], place_of_item(policy, key, index)});
  }
}

Container to_container(const PolicySpec& policy) {
  const auto place = [&](const std::string& key) { return place_of(policy, key); };
  const Limits& limits = policy.limits;
  const Filesystem& filesystem = policy.filesystem;

  Container container(place_of_inherited(policy));
  container.subject = "the policy";
  // Every sandbox has these three settings, whatever its policy says.
  container.no_new_privileges.value = true;
  container.drops_all_capabilities.value = true;
  container.network.value = "none";

  container.read_only = {filesystem.read_only, place("filesystem.read_only")};
  container.user = {fmt::format("{}:{}", policy.user.uid, policy.user.gid), place("user")};
  container.memory = {limits.memory.count, place("limits.memory")};
  container.memory_and_swap = container.memory;
  container.nano_cpus = {limits.nano_cpus, place("limits.cpus")};
  container.processes = {limits.processes, place("limits.processes")};
  container.shm = {filesystem.shm.count, place("filesystem.shm")};
  container.tmpfs = {
      {Tmpfs{"/workspace", filesystem.workspace.count}, place("filesystem.workspace")},
      {Tmpfs{"/tmp", filesystem.tmp.count}, place("filesystem.tmp")}};
  for (const auto& [path, size] : filesystem.scratch) {
    container.tmpfs.push_back({Tmpfs{path, size.count}, place("filesystem.scratch." + path)});
  }
  add_items(policy, "capabilities", policy.capabilities, container.capabilities);
  add_items(policy, "runtime", policy.runtimes, container.runtimes);
  for (const auto& [name, value] : policy.env) {
    container.env.push_back({Variable{name, value}, place("env." + name)});
  }
  for (const auto& [name, language] : policy.languages) {
    // The user did not choose the images of the shipped policies, so those are not checked.
    const std::string key = "languages." + name + ".image";
    if (is_written_by_user(policy, key)) add_items(policy, key, language.images, container.images);
  }
  return container;
}

}  // namespace

Place place_of_inherited(const PolicySpec& policy) {
  const Origin& origin = policy.origins.at(inherited_key);
  return {origin.file, origin.at};
}

Place place_of(const PolicySpec& policy, const std::string& key) {
  const auto origin = policy.origins.find(key);
  if (origin == policy.origins.end() || origin->second.shipped) return place_of_inherited(policy);
  return {origin->second.file, origin->second.at};
}

Place place_of_item(const PolicySpec& policy, std::string_view key, std::size_t index) {
  return place_of(policy, fmt::format("{}[{}]", key, index));
}

Model from_policy(const yaml::Node& root, const std::string& file) {
  ResolvedPolicy resolved = resolve_policy(root, file);
  const yaml::Node* extends = yaml::find(root, "extends");
  const Position inherited_at = extends != nullptr ? extends->at : root.at;
  resolved.spec.origins[inherited_key] = {.file = file, .at = inherited_at, .shipped = false};

  Model model;
  for (const Problem& problem : resolved.problems) {
    model.problems.push_back({problem, Place{file, problem.at}});
  }
  model.containers.push_back(to_container(resolved.spec));
  model.containers.back().policy = std::move(resolved.spec);
  return model;
}

}  // namespace mayfly::linter
