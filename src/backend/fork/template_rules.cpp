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

bool is_policys_own(const PolicySpec& policy, const SandboxSpec& spec) {
  const std::vector<std::string>& run = spec.commands.run;
  const bool is_usual_inline_code =
      run == inline_code_command("python") || run == inline_code_command("python3");
  return std::ranges::any_of(policy.languages, [&](const auto& entry) {
    const Language& language = entry.second;
    if (!has_image(language, spec.image.name)) return false;
    return is_usual_inline_code || run == commands_for(policy, language).run;
  });
}

}  // namespace

std::optional<SandboxSpec> template_spec(const PolicySpec& policy, const SandboxSpec& sandbox) {
  if (!sandbox.commands.uses_bootstrap || !is_policys_own(policy, sandbox)) return std::nullopt;
  SandboxSpec spec = sandbox;
  spec.limits.memory = policy.limits.memory;
  spec.limits.processes = policy.limits.processes;
  spec.mounts = mounts_of(policy.filesystem);
  // A fork's mappings and /proc/self/exe still lead to files in the template's root.
  spec.mounts.read_only_root = true;
  spec.commands.directory.clear();
  return spec;
}

}  // namespace mayfly::forking
