// What mayfly concludes from an engine's description of itself, and from a runtime's version.

#include "backend/docker/host.hpp"
#include "backend/docker/images.hpp"
#include "backend/gvisor.hpp"
#include "support.hpp"

namespace mayfly::docker {
namespace {

// The fit of the default policy on an engine whose runsc has these arguments.
Expected<Fit> fit_with(const std::vector<std::string>& arguments) {
  const Json info{{"MemoryLimit", true},
                  {"SwapLimit", true},
                  {"CpuCfsQuota", true},
                  {"PidsLimit", true},
                  {"Runtimes", {{"runsc", {{"runtimeArgs", arguments}}}}}};
  const Policy policy;
  Fit fit;
  return fit_runtime(spec_of(policy), info, fit)
      .and_then([&] { return fit_limits(spec_of(policy), info, fit); })
      .map([&] { return fit; });
}

TEST(RunscArguments, IgnoredCgroupsAreSeenInEachSpelling) {
  for (const char* flag : {"--ignore-cgroups", "-ignore-cgroups", "--ignore-cgroups=true"})
    EXPECT_THAT(problem(fit_with({flag})), HasSubstr("--ignore-cgroups")) << flag;
  EXPECT_TRUE(fit_with({"--ignore-cgroups=false"}));
  EXPECT_TRUE(fit_with({"--ignore-cgroups", "--ignore-cgroups=0"}));
}

TEST(RunscArguments, TheLastNetworkFlagCounts) {
  EXPECT_TRUE(fit_with({})->engine_loopback);
  EXPECT_FALSE(fit_with({"--network=none"})->engine_loopback);
  EXPECT_FALSE(fit_with({"-network", "none"})->engine_loopback);
  EXPECT_TRUE(fit_with({"--network=none", "--network=sandbox"})->engine_loopback);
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
