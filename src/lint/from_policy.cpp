#include <fmt/core.h>

#include "base/text.hpp"
#include "lint/model.hpp"
#include "policy/load.hpp"

namespace mayfly::linter {

Place place_of(const PolicySpec& policy, const std::string& key) {
  const auto found = policy.origins.find(key);
  const Origin& origin = found != policy.origins.end() && !found->second.shipped
                             ? found->second
                             : policy.origins.at("");
  return {origin.file, origin.at};
}

Model from_policy(const yaml::Node& root, const std::string& file) {
  ResolvedPolicy resolved = resolve_policy(root, file);
  Model model;
  for (const Problem& problem : resolved.problems)
    model.problems.push_back({problem, {file, problem.at}});
  PolicySpec& spec = resolved.spec;
  const yaml::Node* extends = yaml::find(root, "extends");
  spec.origins[""] = {file, extends != nullptr ? extends->at : root.at, false};
  const auto at = [&](const std::string& key) { return place_of(spec, key); };
  const auto each = [&](const std::vector<std::string>& values, const std::string& key,
                        auto& target) {
    for (std::size_t index = 0; index < values.size(); ++index)
      target.push_back({values[index], at(fmt::format("{}[{}]", key, index))});
  };

  Container& container = model.containers.emplace_back(at(""));
  container.subject = "the policy";
  container.no_new_privileges.value = container.drops_all.value = true;
  container.network.value = "none";
  container.read_only = {spec.filesystem.read_only, at("filesystem.read_only")};
  container.user = {fmt::format("{}:{}", spec.user.uid, spec.user.gid), at("user")};
  container.memory = container.memory_and_swap = {spec.limits.memory.count, at("limits.memory")};
  container.nano_cpus = {spec.limits.nano_cpus, at("limits.cpus")};
  container.processes = {spec.limits.processes, at("limits.processes")};
  container.shm = {spec.filesystem.shm.count, at("filesystem.shm")};
  container.tmpfs = {{{"/workspace", spec.filesystem.workspace.count}, at("filesystem.workspace")},
                     {{"/tmp", spec.filesystem.tmp.count}, at("filesystem.tmp")}};
  each(spec.capabilities, "capabilities", container.capabilities);
  each(spec.runtimes, "runtime", container.runtimes);
  for (const auto& [name, value] : spec.env)
    container.env.push_back({{name, value}, at("env." + name)});
  for (const auto& [name, language] : spec.languages) {
    // The shipped images are no choice of this file's.
    const std::string key = "languages." + name + ".image";
    if (spec.origins.contains(key) && !spec.origins.at(key).shipped)
      each(language.images, key, container.images);
  }
  container.policy = std::move(spec);
  return model;
}

}  // namespace mayfly::linter
