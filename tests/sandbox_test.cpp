// The pure parts of a run: the create body, the check of a sandbox, the returned files, the
// verdict.

#include <unistd.h>

#include "backend/docker/create_body.hpp"
#include "backend/docker/host.hpp"
#include "backend/docker/podman.hpp"
#include "backend/owner.hpp"
#include "plan/hello_check.hpp"
#include "runner/verdict.hpp"
#include "sandbox/returned_files.hpp"
#include "support.hpp"

namespace mayfly {
namespace {

TEST(CreateBody, MatchesTheGoldenFile) {
  const std::string path = SAMPLES "/create-body.json";
  const Fit fit{"runsc", nano_per_cpu, false, {}, {}};
  const docker::Placement placement{"image", {"/data/", "/tmp"}, "volume", fit};
  const std::string body = dump(docker::create_body(spec_of(Policy()), placement), 2) + "\n";
  if (!environment("MAYFLY_UPDATE_GOLDEN").empty()) std::ofstream(path) << body;
  EXPECT_EQ(body, contents(path));
}

TEST(Supervisor, IsUnderOneMebibyte) { EXPECT_LT(guest_files().front().content.size(), mib); }

TEST(Hello, EachLoosenessIsFound) {
  const Policy policy = policy_of("capabilities: [KILL]");
  const wire::Hello tight{65534, 65534, 1 << 5, true, true, true, false, true, {"lo"}};
  EXPECT_THAT(looseness(tight, spec_of(policy), "runc"), ElementsAre());
  EXPECT_THAT(looseness(tight, spec_of(policy), "runsc"), ElementsAre(HasSubstr("gVisor")));
  const wire::Hello loose{0, 0, 1, false, false, false, false, true, {"lo", "eth0"}};
  EXPECT_THAT(looseness(loose, spec_of(policy), "runc"),
              ElementsAre(HasSubstr("0:0"), HasSubstr("capabilities"), HasSubstr("privileges"),
                          HasSubstr("writable"), HasSubstr("filter"), HasSubstr("eth0")));
}

TEST(Hello, OnlyARuntimeWithAKernelOfItsOwnMayLackTheFilter) {
  const wire::Hello unfiltered{65534, 65534, 0, true, true, false, false, true, {"lo"}};
  const Policy policy = policy_of("own_kernel: [my-vm]");
  EXPECT_THAT(looseness(unfiltered, spec_of(policy), "hardened"), ElementsAre(HasSubstr("filter")));
  EXPECT_THAT(looseness(unfiltered, spec_of(policy), "my-vm"), ElementsAre());
  EXPECT_THAT(looseness(unfiltered, spec_of(policy), "qemu"), ElementsAre());
}

TEST(ReturnedFiles, RefusesWhatAnHonestSupervisorWouldNotSend) {
  Result result;
  ReturnedFiles files({10}, result);
  const auto open = [&](const std::string& path, wire::Number size) {
    return files.take({wire::Type::file, wire::encode(wire::FileHeader{path, size})});
  };
  for (const char* path : {"../a", "/a", "a/../b", "a//b", ""}) EXPECT_FALSE(open(path, 0)) << path;
  EXPECT_FALSE(open("a", 11));
  EXPECT_FALSE(open("a", -1));
  EXPECT_TRUE(open("a", 0));
  EXPECT_FALSE(open("a", 0));
  EXPECT_TRUE(open("b", 2));
  EXPECT_FALSE(files.take({wire::Type::file_data, "abc"}));
  EXPECT_EQ(result.files.size(), 1);
}

TEST(Verdict, TheFirstStatusThatAppliesWins) {
  const auto status = [](const Ending& ending, bool killed) {
    Result result;
    give_verdict(ending, killed ? MemoryKill::yes : MemoryKill::no, result);
    return result.status;
  };
  const wire::Exit failed{.code = 1};
  EXPECT_EQ(status({true, true, true, failed}, true), Status::memory_limit);
  EXPECT_EQ(status({true, true, true, failed}, false), Status::output_limit);
  EXPECT_EQ(status({true, true, false, failed}, false), Status::timeout);
  EXPECT_EQ(status({true, false, false, failed}, false), Status::compile_error);
  EXPECT_EQ(status({false, false, false, {}}, false), Status::error);
  EXPECT_EQ(status({false, false, false, wire::Exit{}}, false), Status::ok);
}

TEST(Owner, IsGoneOnlyWhereThatCanBeSeen) {
  const std::string self = this_owner();
  EXPECT_FALSE(owner_is_gone(self));
  EXPECT_TRUE(owner_is_gone(self + "1"));  // our pid, but started at another time
  EXPECT_FALSE(owner_is_gone("other-boot" + self + "1"));
  EXPECT_FALSE(owner_is_gone("junk"));
}

TEST(Verdict, AProgramThatEndedNearItsMemoryLimitIsWaitedFor) {
  Limits limits;
  limits.memory = {100 * mib};
  Ending ending{false, false, false, wire::Exit{.code = 1, .peak_memory = 95 * mib}};
  EXPECT_EQ(suspicion(ending, limits, 0, 1s), Suspicion::likely);
  ending.lives_on = true;
  EXPECT_EQ(suspicion(ending, limits, 0, 1s), Suspicion::possible);
}

TEST(Podman, HasEveryLimitOnCgroupV2UnlessItHasNoCgroup) {
  const auto fits = [](bool rootless, const char* driver) {
    Json info{{"CgroupVersion", "2"},  {"MemoryLimit", true},  {"PidsLimit", true},
              {"SwapLimit", false},    {"CpuCfsQuota", false}, {"Rootless", rootless},
              {"CgroupDriver", driver}};
    docker::podman::correct_info(info);
    Fit fit;
    return docker::fit_limits(spec_of(Policy()), info, fit).has_value();
  };
  EXPECT_TRUE(fits(false, "cgroupfs"));
  EXPECT_TRUE(fits(true, "systemd"));
  EXPECT_FALSE(fits(true, "cgroupfs"));
}

}  // namespace
}  // namespace mayfly
