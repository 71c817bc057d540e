#include "backend/fork/template_rules.hpp"

#include <algorithm>

#include "plan/resolve.hpp"
#include "policy/image_names.hpp"

namespace mayfly::forking {
namespace {

bool has_image(const Language& language, const std::string& name) {
  return std::ranges::any_of(language.images, [&](const std::string& image) {
    return short_image_name(image) == short_image_name(name);
  });
}

}  // namespace

bool may_have_template(const PolicySpec& policy, const SandboxSpec& sandbox) {
  if (!sandbox.commands.uses_bootstrap) return false;
  const std::vector<std::string>& run = sandbox.commands.run;
  const bool is_usual_inline_code =
      run == inline_code_command("python") || run == inline_code_command("python3");
  return std::ranges::any_of(policy.languages, [&](const auto& entry) {
    const Language& language = entry.second;
    if (!has_image(language, sandbox.image.name)) return false;
    return is_usual_inline_code || run == commands_for(policy, language).run;
  });
}

SandboxSpec template_spec(const PolicySpec& policy, SandboxSpec sandbox) {
  sandbox.limits.memory = policy.limits.memory;
  sandbox.limits.nano_cpus = policy.limits.nano_cpus;
  sandbox.limits.processes = policy.limits.processes;
  sandbox.mounts = mounts_of(policy.filesystem);
  // A fork's mappings and /proc/self/exe still lead to files in the template's root.
  sandbox.mounts.read_only_root = true;
  sandbox.commands.directory.clear();
  return sandbox;
}

}  // namespace mayfly::forking
