#include <fmt/core.h>

#include "base/fail.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/signals.hpp"
#include "verify/probes.hpp"

namespace mayfly::cli {
namespace {

using Outcome = verify::Control::Outcome;

struct Flags {
  EngineFlags engine;
  std::string policy = "default";
  std::optional<std::string> slo;
  bool json = false;
};

std::string status_of(const verify::Probe& probe) {
  using enum verify::Probe::Outcome;
  if (probe.outcome == passed || probe.outside.outcome == Outcome::failed) return "fails";
  const bool shown = probe.outcome == stopped && probe.outside.outcome == Outcome::succeeded;
  return shown ? "holds" : "not_shown";
}

void print_table(const Json& report) {
  print(fmt::format("policy {} under {}\n", quote(text_of(report["policy"])),
                    text_of(report["runtime"])));
  constexpr std::string_view row = "{:<14} {:<10} {:<42} {}";
  print(fmt::format(row, "probe", "status", "in the sandbox", "outside"));
  for (const Json& probe : report["probes"]) {
    const std::string status =
        probe["status"] == "not_shown" ? "not shown" : text_of(probe["status"]);
    print(fmt::format(row, text_of(probe["name"]), status, text_of(probe["inside"]),
                      text_of(probe["outside"])));
  }
  const Json& latency = report["latency"];
  print(fmt::format("\nstart {:.0f} ms and run {:.1f} ms; from a pool, {:.1f} ms in all",
                    latency["start_ms"].get<double>(), latency["run_ms"].get<double>(),
                    latency["warm_ms"].get<double>()));
  if (latency.contains("slo_ms")) {
    print(fmt::format("start and run {} the objective of {} ms",
                      latency["slo_met"] == true ? "meet" : "miss", dump(latency["slo_ms"])));
  }
}

Expected<int> verify_policy(const Flags& flags) {
  const auto options = flags.engine.options();
  if (!options) return failure(options);
  const auto policy = Policy::load(flags.policy);
  if (!policy) return failure(policy);
  const auto slo = duration_flag("--slo", flags.slo.value_or("24h"));
  if (!slo) return failure(slo);
  std::stop_source stop;
  const Signals signals([&] { stop.request_stop(); });
  const auto proof = verify::prove(*policy, *options, stop.get_token());
  if (signals.caught() != 0) return 128 + signals.caught();
  if (!proof) return failure(proof);

  const auto& [start, run, warm] = proof->latency;
  bool ok = start + run <= static_cast<double>(slo->count());
  Json report{{"policy", policy->name()},
              {"runtime", proof->runtime},
              {"latency", {{"start_ms", start}, {"run_ms", run}, {"warm_ms", warm}}}};
  if (flags.slo) report["latency"].update({{"slo_ms", slo->count()}, {"slo_met", ok}});
  for (const verify::Probe& probe : proof->probes) {
    // A probe that could not be judged is no breach, but the policy is not proved either.
    ok = ok && status_of(probe) != "fails" && probe.outcome != verify::Probe::Outcome::unjudged;
    report["probes"].push_back({{"name", probe.name},
                                {"status", status_of(probe)},
                                {"inside", probe.inside},
                                {"outside", probe.outside.detail}});
  }
  report["ok"] = ok;
  flags.json ? print(dump(report)) : print_table(report);
  return ok ? 0 : 1;
}

}  // namespace

Command verify_command() {
  const auto flags = std::make_shared<Flags>();
  Command command{
      "verify",
      "Prove a policy on this host; exit 1 if a probe does not hold",
      {policy_option(flags->policy),
       value("--slo", flags->slo, "The most that a cold start and run may take, such as 800ms"),
       flag("--json", flags->json, "Print the report as JSON")},
      [flags](const auto& /*rest*/) { return verify_policy(*flags); }};
  flags->engine.add_to(command);
  return command;
}

}  // namespace mayfly::cli
