#include <fmt/core.h>

#include "backend/engines.hpp"
#include "base/fail.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"

namespace mayfly::cli {
namespace {

struct Flags {
  EngineFlags engine;
  std::string policy = "default";
  bool json = false;
};

void try_a_sandbox(const Policy& policy, const RunnerOptions& options, Checkup& checkup) {
  const auto result = Runner(policy, options).run({.language = checkup.trial});
  if (!checkup.passes("sandbox", result)) return;
  const bool ran = result->status == Status::ok || result->status == Status::compile_error;
  checkup.checks.push_back(
      {"sandbox", ran ? "ok" : "failed",
       fmt::format("an empty {} program ended with '{}' under {}", checkup.trial,
                   to_string(result->status), result->runtime),
       ran ? "" : "Check the policy's limits, and the language's run command."});
}

Json json_of(const Checkup& checkup) {
  Json checks = Json::array();
  for (const auto& [name, status, detail, fix, code] : checkup.checks) {
    checks.push_back(
        {{"name", name}, {"status", status}, {"detail", printable(detail)}, {"fix", fix}});
    if (!code.empty()) checks.back()["code"] = code;
  }
  return {{"ok", checkup.ok()}, {"engine", checkup.address}, {"checks", checks}};
}

Expected<int> doctor(const Flags& flags) {
  const auto options = flags.engine.options();
  if (!options) return failure(options);
  const auto policy = Policy::load(flags.policy);
  if (!policy) return failure(policy);
  Checkup checkup;
  make_backend(spec_of(*policy), *options)->examine(checkup);
  if (spec_of(*policy).languages.empty())
    checkup.checks.push_back({"languages", "failed", "the policy has none", "Leave one in."});
  if (checkup.ok() && !checkup.trial.empty()) try_a_sandbox(*policy, *options, checkup);
  if (flags.json) {
    print(dump(json_of(checkup)));
  } else {
    for (const Checkup::Check& check : checkup.checks) {
      print(fmt::format("{:<8} {:<17} {}", check.status, check.name, printable(check.detail)));
      if (!check.fix.empty()) print(fmt::format("{:<26} fix: {}", "", check.fix));
    }
  }
  return checkup.ok() ? 0 : 1;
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
