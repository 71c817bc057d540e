#include <fmt/core.h>

#include "backend/engines.hpp"
#include "base/fail.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"

namespace mayfly::cli {
namespace {

struct DoctorFlags {
  EngineFlags engine;
  std::string policy = "default";
  bool json = false;
};

const char* name_of(Checkup::Status status) {
  switch (status) {
    case Checkup::Status::ok:
      return "ok";
    case Checkup::Status::warning:
      return "warning";
    case Checkup::Status::failed:
      break;
  }
  return "failed";
}

void run_empty_program(const Policy& policy, const RunnerOptions& options, Checkup& checkup) {
  const auto result = Runner(policy, options).run({.language = checkup.trial_language});
  if (!result) {
    checkup.add_failure("sandbox", result.error());
    return;
  }
  const std::string detail =
      fmt::format("an empty {} program ended with '{}' under {}", checkup.trial_language,
                  to_string(result->status), result->runtime);
  // An empty C program does not link, but its compiler has then run in the sandbox.
  if (result->status == Status::ok || result->status == Status::compile_error) {
    checkup.add_ok("sandbox", detail);
  } else {
    checkup.checks.push_back({"sandbox", Checkup::Status::failed, detail,
                              "Check the policy's limits, and the language's run command."});
  }
}

Json json_of(const Checkup& checkup) {
  Json checks = Json::array();
  for (const Checkup::Check& check : checkup.checks) {
    Json entry{{"name", check.name},
               {"status", name_of(check.status)},
               {"detail", printable(check.detail)},
               {"fix", check.fix}};
    if (!check.code.empty()) entry["code"] = check.code;
    checks.push_back(entry);
  }
  return {{"ok", checkup.ok()}, {"engine", checkup.engine_address}, {"checks", checks}};
}

void print_table(const Checkup& checkup) {
  for (const Checkup::Check& check : checkup.checks) {
    print(
        fmt::format("{:<8} {:<17} {}", name_of(check.status), check.name, printable(check.detail)));
    if (!check.fix.empty()) print(fmt::format("{:<26} fix: {}", "", check.fix));
  }
}

Expected<int> doctor(const DoctorFlags& flags) {
  const auto options = flags.engine.options();
  if (!options) return failure(options);
  const auto policy = Policy::load(flags.policy);
  if (!policy) return failure(policy);

  Checkup checkup;
  make_backend(spec_of(*policy), *options)->examine(checkup);
  if (spec_of(*policy).languages.empty()) {
    checkup.checks.push_back(
        {"languages", Checkup::Status::failed, "the policy has none", "Leave one in."});
  }
  if (checkup.ok() && !checkup.trial_language.empty()) {
    run_empty_program(*policy, *options, checkup);
  }

  if (flags.json) {
    print(dump(json_of(checkup)));
  } else {
    print_table(checkup);
  }
  return checkup.ok() ? 0 : 1;
}

}  // namespace

Command doctor_command() {
  const auto flags = std::make_shared<DoctorFlags>();
  Command command{
      "doctor",
      "Say what this host has and lacks for a policy, and how to get it",
      {policy_option(flags->policy), flag("--json", flags->json, "Print the checks as JSON")},
      [flags](const auto& /*rest*/) { return doctor(*flags); }};
  flags->engine.add_to(command);
  return command;
}

}  // namespace mayfly::cli
