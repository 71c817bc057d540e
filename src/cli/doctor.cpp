#include <fmt/core.h>

#include <algorithm>

#include "backend/docker/host.hpp"
#include "backend/docker/images.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"

namespace mayfly::cli {
namespace {

struct Flags {
  EngineFlags engine;
  std::string policy = "default";
  bool json = false;
};

class Checkup {
 public:
  Checkup(Policy policy, RunnerOptions options)
      : policy_(std::move(policy)), options_(std::move(options)) {
    const auto info = engine_.json("describe itself", {.path = "/info"});
    if (!passes("engine", info)) return;
    address_ = engine_.address().value_or("");
    add("engine", "ok",
        fmt::format("Docker {} at {}; this user may use it",
                    text_of(member(*info, "ServerVersion")), address_));
    if (passes("architecture", docker::check_platform(*info)))
      add("architecture", "ok", text_of(member(*info, "Architecture")));
    if (docker::Fit fit; passes("cgroups", docker::fit_limits(spec_of(policy_), *info, fit))) {
      const auto version = text_of(member(*info, "CgroupVersion"));
      if (fit.warnings.empty())
        add("cgroups", "ok",
            fmt::format("v{}, with limits on memory, swap, CPU and processes", version));
      if (!fit.warnings.empty())
        add("cgroups", "warning", join(fit.warnings, "; "),
            "Enable the missing cgroup controllers.");
    }
    check_runtime(*info);
    check_images();
  }

  [[nodiscard]] bool ok() const {
    return std::none_of(checks_.begin(), checks_.end(),
                        [](const Json& check) { return check["status"] == "failed"; });
  }
  [[nodiscard]] Json json() const {
    return {{"ok", ok()}, {"engine", address_}, {"checks", checks_}};
  }

 private:
  void add(const std::string& name, const char* status, const std::string& detail,
           const std::string& fix = "") {
    checks_.push_back(
        {{"name", name}, {"status", status}, {"detail", printable(detail)}, {"fix", fix}});
  }

  template <class T>
  bool passes(const std::string& name, const Expected<T>& outcome) {
    if (outcome) return true;
    add(name, "failed", outcome.error().message, outcome.error().fix);
    checks_.back()["code"] = outcome.error().code;
    return false;
  }

  void check_runtime(const Json& info) {
    docker::Fit fit;
    if (!passes("runtime", docker::fit_runtime(spec_of(policy_), info, fit))) return;
    if (!shares_kernel(fit.runtime)) return add("runtime", "ok", fit.runtime);
    const bool has_gvisor = member(info, "Runtimes").contains("runsc");
    add("runtime", "warning",
        fit.runtime + ", which shares the host's kernel" +
            (has_gvisor ? "" : "; there is no runsc"),
        has_gvisor ? "Put runsc first in the policy's `runtime`." : docker::how_to_get_gvisor);
  }

  void check_images() {
    std::string trial;
    for (const auto& [name, language] : spec_of(policy_).languages) {
      const auto image = docker::find_image(engine_, language.images, {});
      if (!passes("image " + name, image)) continue;
      if (*image) {
        add("image " + name, "ok", (*image)->name);
        if (trial.empty() || name == "python") trial = name;
      } else {
        add("image " + name, language.packages.empty() ? "warning" : "failed",
            fmt::format("no {}{}", join(language.images, " or "),
                        language.packages.empty() ? "; the first run tries to pull it" : ""),
            language.packages.empty() ? docker::how_to_get_image(language.images)
                                      : docker::not_built(language).value().fix);
      }
    }
    if (spec_of(policy_).languages.empty())
      add("languages", "failed", "the policy has none", "Leave one in.");
    if (trial.empty() || !ok()) return;
    const auto result = Runner(policy_, options_).run({.language = trial});
    if (!passes("sandbox", result)) return;
    const bool ran = result->status == Status::ok || result->status == Status::compile_error;
    add("sandbox", ran ? "ok" : "failed",
        fmt::format("an empty {} program ended with '{}' under {}", trial,
                    to_string(result->status), result->runtime),
        ran ? "" : "Check the policy's limits, and the language's run command.");
  }

  Policy policy_;
  RunnerOptions options_;
  docker::Engine engine_{options_.engine_address, options_.engine_timeout};
  std::string address_;
  Json checks_ = Json::array();
};

Expected<int> doctor(const Flags& flags) {
  const auto options = flags.engine.options();
  if (!options) return failure(options);
  const auto policy = Policy::load(flags.policy);
  if (!policy) return failure(policy);
  const Json report = Checkup(*policy, *options).json();
  if (flags.json) print(dump(report));
  for (const Json& check : flags.json ? Json::array() : report["checks"]) {
    print(fmt::format("{:<8} {:<17} {}", text_of(check["status"]), text_of(check["name"]),
                      text_of(check["detail"])));
    if (const std::string fix = text_of(check["fix"]); !fix.empty())
      print(fmt::format("{:<26} fix: {}", "", fix));
  }
  return report["ok"] == true ? 0 : 1;
}

}  // namespace

Command doctor_command() {
  const auto flags = std::make_shared<Flags>();
  Command command{
      "doctor",
      "Say what this host has and lacks for a policy, and how to get it",
      {policy_option(flags->policy), flag("--json", flags->json, "Print the checks as JSON")},
      [flags](const auto& /*rest*/) { return doctor(*flags); }};
  flags->engine.add_to(command);
  return command;
}

}  // namespace mayfly::cli
