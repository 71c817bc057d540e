// What mayfly concludes from an engine's description of itself, and from a runtime's version.

#include "backend/common/gvisor.hpp"
#include "backend/docker/host.hpp"
#include "backend/docker/images.hpp"
#include "plan/resolve.hpp"
#include "support.hpp"

namespace mayfly::docker {
namespace {

// The spec of the default policy on an engine whose runsc has these arguments.
Expected<SandboxSpec> spec_with(const std::vector<std::string>& arguments) {
  const Json info{{"MemoryLimit", true},
                  {"SwapLimit", true},
                  {"CpuCfsQuota", true},
                  {"PidsLimit", true},
                  {"Runtimes", {{"runsc", {{"runtimeArgs", arguments}}}}}};
  const Policy policy;
  return resolve(spec_of(policy), spec_of(policy).languages.at("python"),
                 host_info_of(info, "runsc"));
}

TEST(RunscArguments, IgnoredCgroupsAreSeenInEachSpelling) {
  for (const char* flag : {"--ignore-cgroups", "-ignore-cgroups", "--ignore-cgroups=true"})
    EXPECT_THAT(problem(spec_with({flag})), HasSubstr("--ignore-cgroups")) << flag;
  EXPECT_TRUE(spec_with({"--ignore-cgroups=false"}));
  EXPECT_TRUE(spec_with({"--ignore-cgroups", "--ignore-cgroups=0"}));
}

TEST(RunscArguments, TheLastNetworkFlagCounts) {
  EXPECT_TRUE(spec_with({})->runtime.engine_loopback);
  EXPECT_FALSE(spec_with({"--network=none"})->runtime.engine_loopback);
  EXPECT_FALSE(spec_with({"-network", "none"})->runtime.engine_loopback);
  EXPECT_TRUE(spec_with({"--network=none", "--network=sandbox"})->runtime.engine_loopback);
}

TEST(Gvisor, OnlyAReleaseThatIsKnownToBeOldIsCalledSo) {
  EXPECT_TRUE(gvisor::is_too_old("runsc version 0.0~20221219.0\nspec: 1.0.2"));
  EXPECT_TRUE(gvisor::is_too_old("runsc version release-20230807.0"));
  EXPECT_FALSE(gvisor::is_too_old("runsc version 0.0~20240729.0"));
  EXPECT_FALSE(gvisor::is_too_old("runsc version release-20250820.0"));
  EXPECT_FALSE(gvisor::is_too_old("runsc version VERSION_MISSING"));
}

TEST(Pulling, NoSpellingOfDockerHubsMayflyIsPulled) {
  for (const char* name : {"mayfly/python", "mayfly/python:3", "docker.io/mayfly/server",
                           "index.docker.io/mayfly/a/b", "registry-1.docker.io:443/mayfly/a"}) {
    EXPECT_EQ(name_to_pull({name}), "") << name;
  }
  EXPECT_EQ(name_to_pull({"mayfly/python", "python:3.12-slim"}), "python:3.12-slim");
  EXPECT_EQ(name_to_pull({"registry.test/mayfly/python"}), "registry.test/mayfly/python");
}

}  // namespace
}  // namespace mayfly::docker
