#include <fmt/core.h>

#include "backend/docker/create_body.hpp"
#include "backend/docker/supervisor_volume.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "request/limits.hpp"
#include "runner/sandbox.hpp"

namespace mayfly::cli {
namespace {

struct Flags {
  std::string policy = "default";
  std::string runtime;
  std::string language;
  bool json = false;
};

Expected<int> explain(const Flags& flags) {
  const auto policy = Policy::load(flags.policy);
  if (!policy) return failure(policy);
  const PolicySpec& spec = spec_of(*policy);
  std::string language = flags.language.empty() ? "python" : flags.language;
  if (flags.language.empty() && !spec.languages.contains(language) && !spec.languages.empty()) {
    language = spec.languages.begin()->first;
  }
  if (const auto known = check_request({.language = language}, spec); !known) return failure(known);
  const Json body = docker::create_body(
      spec, {.image = spec.languages.at(find_language(spec, language)).images.front(),
             .image_volumes = {},
             .runtime = flags.runtime.empty() ? spec.runtimes.front() : flags.runtime,
             .supervisor_volume = docker::supervisor_volume(),
             .lifetime = sandbox_lifetime(spec),
             .unenforced = {}});
  if (!flags.json) {
    tell(fmt::format(
        "the Docker create body for {} under the policy {}. A run adds the image's id, owner "
        "labels, and a read-only tmpfs over each VOLUME of the image.",
        language, quote(spec.name)));
  }
  print(dump(body, 2));
  return 0;
}

}  // namespace

Command explain_command() {
  const auto flags = std::make_shared<Flags>();
  return {"explain",
          "Print the Docker create body that a policy becomes; needs no engine",
          {policy_option(flags->policy),
           value("--runtime", flags->runtime, "Default: the policy's first"),
           value("--language", flags->language, "Default: python"),
           flag("--json", flags->json, "Print the body and nothing else")},
          [flags](const auto& /*rest*/) { return explain(*flags); }};
}

}  // namespace mayfly::cli
