#include <fmt/core.h>

#include "backend/docker/create_body.hpp"
#include "backend/docker/supervisor_volume.hpp"
#include "backend/local/local_backend.hpp"
#include "backend/oci/spec.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "policy/runtime_traits.hpp"
#include "request/limits.hpp"

namespace mayfly::cli {
namespace {

struct Flags {
  std::string policy = "default";
  EngineFlags engine;
  std::string runtime;
  std::string language;
  bool json = false;
};

Json create_body(const PolicySpec& spec, const std::string& runtime, const std::string& image) {
  const Fit fit{runtime, spec.limits.nano_cpus, false, {}, {}};
  return docker::create_body(spec, {image, {}, docker::supervisor_volume(), fit});
}

Json runtime_spec(PolicySpec spec, const std::string& runtime, const std::string& image) {
  spec.runtimes = {runtime};
  local::Plan plan =
      local::plan_for(spec, {runtime, spec.limits.nano_cpus, false, {}, {}}, nullptr, {});
  plan.cgroup_path = "/mayfly/ID";
  return oci::runtime_spec(plan, image);
}

Expected<int> explain(const Flags& flags) {
  const auto policy = Policy::load(flags.policy);
  if (!policy) return failure(policy);
  const PolicySpec& spec = spec_of(*policy);
  std::string language = flags.language.empty() ? "python" : flags.language;
  if (flags.language.empty() && !spec.languages.contains(language) && !spec.languages.empty()) {
    language = spec.languages.begin()->first;
  }
  const auto options = flags.engine.options();
  if (!options) return failure(options);
  const std::string runtime = flags.runtime.empty() ? spec.runtimes.front() : flags.runtime;
  if (!traits_of(runtime).needs_engine() || runs_modules(spec)) {
    return fail("usage",
                fmt::format("the runtime {} is no container, so there is nothing to print",
                            !traits_of(runtime).needs_engine() ? runtime : "wasm"),
                "To see the same limits as a container's, explain them with the runtime runc.");
  }
  if (const auto known = check_request({.language = language}, spec); !known) return failure(known);
  const std::string& image = spec.languages.at(find_language(spec, language)).images.front();
  const bool on_docker = options->engine == EngineKind::docker;
  if (!flags.json) {
    tell(fmt::format(
        "the {} for {} under the policy {}. A run adds {}. Its supervisor sets the variables, "
        "and on a shared kernel loads the system-call filter.",
        on_docker ? "Docker create body" : "OCI runtime spec", language, quote(spec.name),
        on_docker
            ? "the image's id, owner labels, and a read-only tmpfs over each VOLUME of the image"
            : "the cache's paths"));
  }
  print(
      dump(on_docker ? create_body(spec, runtime, image) : runtime_spec(spec, runtime, image), 2));
  return 0;
}

}  // namespace

Command explain_command() {
  const auto flags = std::make_shared<Flags>();
  Command command{
      "explain",
      "Print the Docker create body, or the OCI spec, that a policy becomes; needs no engine",
      {policy_option(flags->policy),
       value("--runtime", flags->runtime, "Default: the policy's first"),
       value("--language", flags->language, "Default: python"),
       flag("--json", flags->json, "Print the body and nothing else")},
      [flags](const auto& /*rest*/) { return explain(*flags); }};
  flags->engine.add_to(command);
  return command;
}

}  // namespace mayfly::cli
