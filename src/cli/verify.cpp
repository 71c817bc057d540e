#include <fmt/core.h>

#include <chrono>

#include "base/exit_code.hpp"
#include "base/fail.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/signals.hpp"
#include "verify/probes.hpp"

namespace mayfly::cli {
namespace {

using verify::Control;
using verify::Probe;

struct VerifyFlags {
  EngineFlags engine;
  std::string policy = "default";
  std::optional<std::string> slo;
  bool json = false;
};

// A probe holds only if the attempt works outside the sandbox and is stopped inside it.
std::string status_of(const Probe& probe) {
  const Control::Outcome outside = probe.outside.outcome;
  if (probe.outcome == Probe::Outcome::got_through) return "fails";
  if (outside == Control::Outcome::failed) return "fails";
  const bool is_stopped = probe.outcome == Probe::Outcome::stopped;
  return is_stopped && outside == Control::Outcome::succeeded ? "holds" : "not_shown";
}

Json make_report(const VerifyFlags& flags, const Policy& policy, const verify::Proof& proof,
                 std::chrono::milliseconds slo) {
  const verify::Latency& latency = proof.latency;
  const bool slo_met = latency.start + latency.run <= static_cast<double>(slo.count());
  Json report{{"policy", policy.name()}, {"runtime", proof.runtime}};
  report["latency"] = {
      {"start_ms", latency.start}, {"run_ms", latency.run}, {"warm_ms", latency.warm}};
  if (flags.slo) {
    report["latency"]["slo_ms"] = slo.count();
    report["latency"]["slo_met"] = slo_met;
  }
  bool probes_ok = true;
  for (const Probe& probe : proof.probes) {
    const std::string status = status_of(probe);
    // A probe that could not be judged is no breach, but the policy is not proved either.
    if (status == "fails" || probe.outcome == Probe::Outcome::unjudged) probes_ok = false;
    report["probes"].push_back({{"name", probe.name},
                                {"status", status},
                                {"inside", probe.inside},
                                {"outside", probe.outside.detail}});
  }
  report["ok"] = slo_met && probes_ok;
  return report;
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

Expected<int> verify_policy(const VerifyFlags& flags) {
  const auto options = flags.engine.options();
  if (!options) return failure(options);
  const auto policy = Policy::load(flags.policy);
  if (!policy) return failure(policy);
  // Without --slo, the objective is so long that every host meets it.
  const auto slo = duration_flag("--slo", flags.slo.value_or("24h"));
  if (!slo) return failure(slo);
  std::stop_source stop;
  const Signals signals([&] { stop.request_stop(); });
  const auto proof = verify::prove(*policy, *options, stop.get_token());
  if (signals.caught() != 0) return exit_code_for_signal(signals.caught());
  if (!proof) return failure(proof);

  const Json report = make_report(flags, *policy, *proof, *slo);
  if (flags.json) {
    print(dump(report));
  } else {
    print_table(report);
  }
  return report["ok"].get<bool>() ? 0 : 1;
}

}  // namespace

Command verify_command() {
  const auto flags = std::make_shared<VerifyFlags>();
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
