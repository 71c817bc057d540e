#include <fmt/core.h>

#include "backend/docker/create_body.hpp"
#include "backend/docker/supervisor_volume.hpp"
#include "backend/fork/description.hpp"
#include "backend/oci/spec.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "plan/resolve.hpp"
#include "policy/runtime_traits.hpp"
#include "request/limits.hpp"

namespace mayfly::cli {
namespace {

struct ExplainFlags {
  std::string policy = "default";
  EngineFlags engine;
  std::string runtime;
  std::string language;
  bool json = false;
};

std::string default_language(const PolicySpec& policy) {
  if (policy.languages.contains("python") || policy.languages.empty()) return "python";
  return policy.languages.begin()->first;
}

Failure not_a_container(const std::string& runtime) {
  return fail("usage",
              fmt::format("the runtime {} is no container, so there is nothing to print", runtime),
              "To see the same limits as a container's, explain them with the runtime runc.");
}

// Resolves the policy as on a host that has the runtime and enforces every limit.
Expected<SandboxSpec> ideal_spec(PolicySpec policy, const std::string& runtime,
                                 const std::string& language) {
  const RuntimeTraits traits = traits_of(runtime);
  if (!traits.needs_engine() && traits.launcher != Launcher::fork) return not_a_container(runtime);
  if (runs_modules(policy)) return not_a_container(policy.runtimes.front());
  const auto is_known = check_request({.language = language}, policy);
  if (!is_known) return failure(is_known);
  policy.runtimes = {runtime};
  return resolve(policy, policy.languages.at(find_language(policy, language)), ideal_host(runtime));
}

// What an engine is given for a spec, or what mayfly itself makes for it.
struct Translation {
  const char* title;
  const char* added_by_a_run;
  Json body;
};

Translation translate(const PolicySpec& policy, const SandboxSpec& spec, EngineKind engine) {
  if (spec.runtime.traits.launcher == Launcher::fork) {
    return {"forked sandbox", "the cache's paths", forking::describe(policy, spec)};
  }
  if (engine == EngineKind::docker) {
    return {"Docker create body",
            "the image's id, owner labels, and a read-only tmpfs over each VOLUME of the image",
            docker::create_body(spec, docker::supervisor_volume())};
  }
  return {"OCI runtime spec", "the cache's paths",
          oci::runtime_spec(spec, {.cgroup_path = "/mayfly/ID"}, spec.image.name)};
}

// No container setting shows the keys under `docker`, so they are explained in words.
void explain_docker_socket(const DockerSocket& docker) {
  if (!docker.images.empty()) {
    print_message(fmt::format("a Docker socket allows the languages' images, and also {}.",
                              join(docker.images)));
  }
  if (!docker.folders.empty()) {
    print_message(
        fmt::format("a Docker socket allows binds below {}. They are copied in, never mounted.",
                    join(docker.folders)));
  }
}

Expected<int> explain(const ExplainFlags& flags) {
  const auto loaded = Policy::load(flags.policy);
  if (!loaded) return failure(loaded);
  const auto options = flags.engine.options();
  if (!options) return failure(options);

  const PolicySpec& policy = spec_of(*loaded);
  const std::string language = flags.language.empty() ? default_language(policy) : flags.language;
  const std::string runtime = flags.runtime.empty() ? policy.runtimes.front() : flags.runtime;
  const auto spec = ideal_spec(policy, runtime, language);
  if (!spec) return failure(spec);

  const Translation translation = translate(policy, *spec, options->engine);
  if (!flags.json) {
    print_message(fmt::format(
        "the {} for {} under the policy {}. A run adds {}. Its supervisor sets the variables, "
        "and on a shared kernel loads the system-call filter.",
        translation.title, language, quote(policy.name), translation.added_by_a_run));
    explain_docker_socket(policy.docker);
  }
  print(dump(translation.body, 2));
  return 0;
}

}  // namespace

Command explain_command() {
  const auto flags = std::make_shared<ExplainFlags>();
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
