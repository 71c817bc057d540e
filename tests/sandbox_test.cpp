// What a backend makes of a spec, and how a started sandbox is checked against it.

#include <unistd.h>

#include "backend/common/guest_files.hpp"
#include "backend/common/owner.hpp"
#include "backend/docker/create_body.hpp"
#include "backend/docker/host.hpp"
#include "backend/docker/podman.hpp"
#include "plan/resolve.hpp"
#include "plan/verify.hpp"
#include "support.hpp"

namespace mayfly {
namespace {

SandboxSpec spec_under(const Policy& policy, const std::string& runtime) {
  PolicySpec settings = spec_of(policy);
  settings.runtimes = {runtime};
  return resolve(settings, settings.languages.at("python"), ideal_host(runtime)).value();
}

TEST(CreateBody, MatchesTheGoldenFile) {
  SandboxSpec spec = spec_under(Policy(), "runsc");
  spec.image = {.name = "image", .volumes = {"/data/", "/tmp"}};
  expect_golden("create-body.json", docker::create_body(spec, "volume"));
}

TEST(Supervisor, IsUnderOneMebibyte) { EXPECT_LT(guest_files().front().content.size(), mib); }

TEST(Hello, EachLoosenessIsFound) {
  const Policy policy = policy_of("capabilities: [KILL]");
  const wire::Hello tight{65534, 65534, 1 << 5, true, true, true, false, true, {"lo"}};
  EXPECT_THAT(find_violations(spec_under(policy, "runc"), tight), ElementsAre());
  EXPECT_THAT(find_violations(spec_under(policy, "runsc"), tight),
              ElementsAre(HasSubstr("gVisor")));
  const wire::Hello loose{0, 0, 1, false, false, false, false, true, {"lo", "eth0"}};
  EXPECT_THAT(find_violations(spec_under(policy, "runc"), loose),
              ElementsAre(HasSubstr("0:0"), HasSubstr("capabilities"), HasSubstr("privileges"),
                          HasSubstr("writable"), HasSubstr("filter"), HasSubstr("eth0")));
}

TEST(Hello, OnlyARuntimeWithAKernelOfItsOwnMayLackTheFilter) {
  const wire::Hello unfiltered{65534, 65534, 0, true, true, false, false, true, {"lo"}};
  const Policy policy = policy_of("own_kernel: [my-vm]");
  EXPECT_THAT(find_violations(spec_under(policy, "hardened"), unfiltered),
              ElementsAre(HasSubstr("filter")));
  EXPECT_THAT(find_violations(spec_under(policy, "my-vm"), unfiltered), ElementsAre());
  EXPECT_THAT(find_violations(spec_under(policy, "qemu"), unfiltered), ElementsAre());
}

TEST(Owner, IsGoneOnlyWhereThatCanBeSeen) {
  const std::string self = this_owner();
  EXPECT_FALSE(owner_is_gone(self));
  EXPECT_TRUE(owner_is_gone(self + "1"));  // our pid, but started at another time
  EXPECT_FALSE(owner_is_gone("other-boot" + self + "1"));
  EXPECT_FALSE(owner_is_gone("junk"));
}

TEST(Podman, HasEveryLimitOnCgroupV2UnlessItHasNoCgroup) {
  const auto fits = [](bool rootless, const char* driver) {
    Json info{{"CgroupVersion", "2"},  {"MemoryLimit", true},  {"PidsLimit", true},
              {"SwapLimit", false},    {"CpuCfsQuota", false}, {"Rootless", rootless},
              {"CgroupDriver", driver}};
    docker::podman::correct_info(info);
    return resolve_limits(spec_of(Policy()), docker::host_info_of(info, "runc")).has_value();
  };
  EXPECT_TRUE(fits(false, "cgroupfs"));
  EXPECT_TRUE(fits(true, "systemd"));
  EXPECT_FALSE(fits(true, "cgroupfs"));
}

}  // namespace
}  // namespace mayfly
