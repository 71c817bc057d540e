// How a policy and a host become a spec, and how a started sandbox is checked against that.

#include "plan/resolve.hpp"
#include "plan/verify.hpp"
#include "support.hpp"

namespace mayfly {
namespace {

using testing::AllOf;
using testing::IsEmpty;

Expected<SandboxSpec> resolve_python(const std::string& yaml, const HostInfo& host) {
  const Policy policy = policy_of(yaml);
  return resolve(spec_of(policy), spec_of(policy).languages.at("python"), host);
}

SandboxSpec spec_under(const std::string& runtime, const std::string& more_yaml = "") {
  return resolve_python("runtime: " + runtime + "\n" + more_yaml, ideal_host(runtime)).value();
}

HostInfo host_without(Limit limit) {
  HostInfo host = ideal_host("runc");
  host.missing_limits[limit] = {"it is missing", "Get it"};
  return host;
}

// Returns what the supervisor of a sandbox that matches the spec reports.
Observed as_specified(const SandboxSpec& spec) {
  Observed observed;
  observed.uid = spec.user.uid;
  observed.gid = spec.user.gid;
  observed.no_new_privileges = true;
  observed.read_only_root = true;
  observed.seccomp = !spec.runtime.traits.has_own_kernel();
  observed.gvisor = spec.runtime.traits.is_gvisor();
  observed.interfaces = {"lo"};
  observed.memory_limit = spec.limits.memory.count;
  return observed;
}

TEST(Resolve, GivesCAndCppAStackAsLargeAsTheirMemory) {
  const auto stack_mib = [](const std::string& language, const std::string& limits) {
    const Policy policy = policy_of("limits: {" + limits + "}");
    const PolicySpec& spec = spec_of(policy);
    return resolve(spec, spec.languages.at(language), ideal_host("runsc"))->limits.stack.count /
           mib;
  };
  EXPECT_EQ(stack_mib("cpp", ""), 256);
  EXPECT_EQ(stack_mib("c", "memory: 4GiB, stack: auto"), 1024);
  EXPECT_EQ(stack_mib("python", ""), 8);
  EXPECT_EQ(stack_mib("python", "stack: 64MiB"), 64);
  EXPECT_EQ(stack_mib("c", "stack: 2MiB"), 2);
  EXPECT_NE(policy_of("limits: {stack: 2MiB}").hash(), policy_of("").hash());
  EXPECT_THAT(problem(Policy::parse("version: 1\nlimits: {stack: 2GiB}", "p")),
              HasSubstr("auto, or a size from 1MiB to 1GiB"));
}

TEST(Resolve, TakesThePolicysOrderOfRuntimesAndNotTheHosts) {
  const HostInfo host{.runtimes = {{"runc", "runc"}, {"runsc", "runsc-mayfly"}}};
  const SandboxSpec spec = resolve_python("runtime: [runsc, runc]", host).value();
  EXPECT_EQ(spec.runtime.name, "runsc");
  EXPECT_EQ(spec.runtime.engine_entry, "runsc-mayfly");
  EXPECT_THAT(spec.warnings, IsEmpty());
}

TEST(Resolve, ALaterRuntimeComesWithAWarning) {
  HostInfo host = ideal_host("runc");
  host.runtime_advice = "Install it.";
  EXPECT_THAT(resolve_python("runtime: [runsc, runc]", host).value().warnings,
              ElementsAre("the engine has no runsc, so runc is used, which shares the host's "
                          "kernel. Install it."));
}

TEST(Resolve, NeverTakesARuntimeThatThePolicyDoesNotList) {
  const auto spec = resolve_python("runtime: runsc", ideal_host("runc"));
  ASSERT_FALSE(spec);
  EXPECT_EQ(spec.error().code, "runtime_missing");
  EXPECT_THAT(spec.error().message,
              HasSubstr("needs the runtime runsc, and the engine has only runc"));
}

TEST(Resolve, EachLimitThatTheHostLacksNeedsItsOwnWaiver) {
  for (const Limit limit : all_limits) {
    const std::string name(name_of(limit));
    const std::string other = limit == Limit::swap ? "cpus" : "swap";
    const auto refused =
        resolve_python("runtime: runc\nwaive: [" + other + "]", host_without(limit));
    ASSERT_FALSE(refused) << name;
    EXPECT_EQ(refused.error().code, "limit_unenforceable");
    EXPECT_EQ(refused.error().fix, "Get it, or accept the risk with `waive: [" + name + "]`.");

    const auto waived = resolve_python("runtime: runc\nwaive: [" + name + "]", host_without(limit));
    ASSERT_TRUE(waived) << name;
    EXPECT_THAT(waived->limits.unenforced, ElementsAre(limit));
    EXPECT_THAT(waived->warnings, ElementsAre(HasSubstr("the " + name + " limit is waived")));
  }
}

TEST(Resolve, AWaivedLimitIsStillEnforcedWhereTheHostHasIt) {
  const SandboxSpec spec = spec_under("runc", "waive: [memory, swap, cpus, processes]");
  EXPECT_THAT(spec.limits.unenforced, IsEmpty());
  EXPECT_THAT(spec.warnings, IsEmpty());
}

TEST(Resolve, AsksForNoMoreCpusThanTheHostHas) {
  HostInfo host = ideal_host("runc");
  host.cores = 2;
  EXPECT_EQ(resolve_python("runtime: runc\nlimits: {cpus: 8}", host).value().limits.nano_cpus,
            2 * nano_per_cpu);
  EXPECT_EQ(resolve_python("runtime: runc\nlimits: {cpus: 1}", host).value().limits.nano_cpus,
            nano_per_cpu);
}

TEST(Resolve, TheSelinuxLabelIsOffForGvisorAlone) {
  const HostInfo host{.runtimes = {{"runc", "runc"}, {"runsc", "runsc"}}, .uses_selinux = true};
  EXPECT_TRUE(resolve_python("runtime: runsc", host).value().runtime.disable_selinux_label);
  EXPECT_FALSE(resolve_python("runtime: runc", host).value().runtime.disable_selinux_label);
}

TEST(Resolve, AModulesEngineGetsNoneOfThePolicysVariables) {
  const Policy policy = policy_of("runtime: wasm\nenv: {GREETING: hello}");
  const SandboxSpec spec =
      resolve(spec_of(policy), spec_of(policy).languages.at("wasm"), ideal_host("wasm")).value();
  EXPECT_FALSE(spec.env.contains("GREETING"));
  EXPECT_THAT(spec.commands.run, testing::Contains("--env=GREETING=hello"));
  EXPECT_EQ(spec_under("runc", "env: {GREETING: hello}").env.at("GREETING"), "hello");
}

TEST(SandboxSpec, IsEqualExactlyWhereTheSandboxesAre) {
  const SandboxSpec usual = spec_under("runc");
  EXPECT_TRUE(usual == spec_under("runc", "limits: {timeout: 3s}"));
  for (const char* change :
       {"limits: {memory: 99MiB}", "filesystem: {tmp: 3MiB}", "user: '7:7'", "env: {A: b}",
        "capabilities: [KILL]", "languages: {python: {image: other}}"}) {
    EXPECT_FALSE(usual == spec_under("runc", change)) << change;
  }
}

TEST(Verify, PassesASandboxThatMatchesItsSpec) {
  for (const char* runtime : {"runc", "runsc", "qemu"}) {
    const SandboxSpec spec = spec_under(runtime);
    EXPECT_THAT(verify_sandbox(spec, as_specified(spec)).value(), IsEmpty()) << runtime;
  }
}

TEST(Resolve, ACheckpointIsUsedOnlyWhereItCanBeAndOtherwiseWarnedOf) {
  const std::string policy = "runtime: runsc\nlanguages: {python: {checkpoint: true}}\n";
  HostInfo host = ideal_host("runsc");
  EXPECT_THAT(resolve_python(policy, host)->warnings, ElementsAre(HasSubstr("--engine oci")));
  host.can_restore = true;
  EXPECT_TRUE(resolve_python(policy, host)->commands.is_restored);
  EXPECT_FALSE(resolve_python("runtime: runsc", host)->commands.is_restored);
  const auto writable = resolve_python(policy + "filesystem: {read_only: false}", host);
  EXPECT_FALSE(writable->commands.is_restored);
  EXPECT_THAT(writable->warnings, ElementsAre(HasSubstr("read-only root")));
}

TEST(Verify, NoWaiverCoversAViolation) {
  const SandboxSpec spec = spec_under("runc", "waive: [memory, swap, cpus, processes]");
  Observed observed = as_specified(spec);
  observed.exposed_paths = {"/proc/kcore"};
  const auto verified = verify_sandbox(spec, observed);
  ASSERT_FALSE(verified);
  EXPECT_EQ(verified.error().code, "sandbox_too_loose");
  EXPECT_THAT(verified.error().message, HasSubstr("/proc/kcore"));
}

Expected<std::vector<std::string>> verify_outside_cgroup(const SandboxSpec& spec) {
  Observed observed = as_specified(spec);
  observed.memory_limit = wire::unlimited;
  return verify_sandbox(spec, observed);
}

TEST(Verify, ASandboxOutsideItsCgroupNeedsAWaiverForEachLimitOfThat) {
  EXPECT_THAT(problem(verify_outside_cgroup(spec_under("runc"))),
              AllOf(HasSubstr("memory limit"), HasSubstr("outside its cgroup")));
  EXPECT_THAT(problem(verify_outside_cgroup(spec_under("runc", "waive: [memory, cpus]"))),
              HasSubstr("processes limit"));
  EXPECT_THAT(verify_outside_cgroup(spec_under("runsc", "waive: [memory, cpus]")).value(),
              ElementsAre(HasSubstr("memory limit"), HasSubstr("cpus limit")));
}

TEST(Verify, AVirtualMachinesOwnCgroupsAreNotJudged) {
  EXPECT_THAT(verify_outside_cgroup(spec_under("qemu")).value(), IsEmpty());
}

TEST(Verify, HoldsASandboxToALoweredLimit) {
  SandboxSpec spec = spec_under("runc");
  const Observed with_the_policys_memory = as_specified(spec);
  spec.limits.memory = {32 * mib};
  EXPECT_THAT(problem(verify_sandbox(spec, with_the_policys_memory)), HasSubstr("memory limit"));
}

TEST(Verify, WarnsOfSwapOnlyIfTheSpecHasNotAlready) {
  const std::string yaml = "runtime: runc\nwaive: [swap]";
  const SandboxSpec unaware = resolve_python(yaml, ideal_host("runc")).value();
  const SandboxSpec aware = resolve_python(yaml, host_without(Limit::swap)).value();
  Observed observed = as_specified(unaware);
  observed.swap_limit = wire::unlimited;
  EXPECT_THAT(verify_sandbox(unaware, observed).value(), ElementsAre(HasSubstr("swap limit")));
  EXPECT_THAT(verify_sandbox(aware, observed).value(), IsEmpty());
  EXPECT_THAT(problem(verify_sandbox(spec_under("runc"), observed)), HasSubstr("swap limit"));
}

}  // namespace
}  // namespace mayfly
