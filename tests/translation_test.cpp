// What the backends make of a spec that was changed after it was resolved, and their plumbing.

#include <cstdlib>

#include "backend/bubblewrap/command.hpp"
#include "backend/common/archive_writer.hpp"
#include "backend/common/confinement.hpp"
#include "backend/docker/create_body.hpp"
#include "backend/docker/engine.hpp"
#include "backend/images/formats.hpp"
#include "backend/oci/spec.hpp"
#include "base/scope_exit.hpp"
#include "base/text.hpp"
#include "plan/resolve.hpp"
#include "support.hpp"

namespace mayfly {
namespace {

using testing::Contains;

SandboxSpec runc_spec() {
  const Policy policy = policy_of("runtime: runc");
  return resolve(spec_of(policy), spec_of(policy).languages.at("python"), ideal_host("runc"))
      .value();
}

TEST(Translation, ALoweredLimitReachesEveryBackend) {
  SandboxSpec spec = runc_spec();
  spec.limits.memory = {32 * mib};
  EXPECT_EQ(docker::create_body(spec, "volume")["HostConfig"]["Memory"], 32 * mib);
  EXPECT_EQ(oci::runtime_spec(spec, {}, "/")["linux"]["resources"]["memory"]["limit"], 32 * mib);
  EXPECT_EQ(local::cgroup_limits_of(spec).memory, 32 * mib);
  EXPECT_EQ(confinement_of(spec, 1s, "").memory_bytes, 32 * mib);
}

TEST(Translation, ALimitThatIsNotEnforcedIsNotAskedFor) {
  SandboxSpec spec = runc_spec();
  spec.limits.unenforced = {Limit::swap, Limit::processes};
  const Json host = docker::create_body(spec, "volume")["HostConfig"];
  EXPECT_TRUE(host.contains("Memory"));
  EXPECT_FALSE(host.contains("MemorySwap"));
  EXPECT_FALSE(host.contains("PidsLimit"));
  const local::CgroupLimits cgroup = local::cgroup_limits_of(spec, /*runtime_tasks=*/3);
  EXPECT_TRUE(cgroup.memory.has_value());
  EXPECT_FALSE(cgroup.no_swap);
  EXPECT_FALSE(cgroup.tasks.has_value());
}

TEST(Translation, AnAddedScratchFolderIsMountedWithItsSize) {
  SandboxSpec spec = runc_spec();
  spec.mounts.scratch.push_back({.path = "/x", .size = {4096}});
  spec.image.volumes = {"/x"};
  EXPECT_EQ(docker::create_body(spec, "volume")["HostConfig"]["Tmpfs"]["/x"],
            "rw,exec,nosuid,nodev,size=4096,mode=1777");
  const Json mount = oci::runtime_spec(spec, {}, "/")["mounts"].back();
  EXPECT_EQ(mount["destination"], "/x");
  EXPECT_EQ(mount["options"].front(), "size=4096");
  EXPECT_THAT(join(bubblewrap::command(spec, {}, {}), " "), HasSubstr("--size 4096 --tmpfs /x"));
}

TEST(Translation, TheSpecsVariablesAreSetOverTheImages) {
  SandboxSpec spec = runc_spec();
  spec.image.env = {"HOME=/root", "FROM_IMAGE=1"};
  const wire::Texts env = confinement_of(spec, 1s, "").env;
  EXPECT_THAT(env, Contains("HOME=/home/user"));
  EXPECT_THAT(env, Contains("FROM_IMAGE=1"));
}

TEST(Archive, ATarUnpacksToWhatWasPutIn) {
  const Scratch scratch;
  const std::string content("a\0b", 3);
  const auto tar =
      write_archive(ArchiveFormat::tar, {{.path = "bin", .is_folder = true}, {"bin/a", content}});
  const std::string file = scratch.write("root.tar", tar.value());
  ASSERT_EQ(problem(images::unpack_archive(file, "name", scratch.path(""), {})), "no error");
  EXPECT_EQ(contents(scratch.path("root/bin/a")), content);
}

TEST(Archive, ANameThatTheFormatCannotHoldIsAnError) {
  EXPECT_THAT(problem(write_archive(ArchiveFormat::tar, {{std::string(300, 'a')}})),
              HasSubstr("cannot write an archive"));
}

TEST(UrlEscape, EscapesAllButUnreservedCharactersAndReadsOnlyItsView) {
  EXPECT_EQ(docker::url_escape("a-._~ /&\xff"), "a-._~%20%2F%26%FF");
  EXPECT_EQ(docker::url_escape(std::string_view("beyond").substr(0, 0)), "");
}

TEST(ImageName, IsSpeltOutAsContainerdDoes) {
  EXPECT_EQ(images::full_name("python"), "docker.io/library/python:latest");
  EXPECT_EQ(images::full_name("docker.io/python:3"), "docker.io/library/python:3");
  EXPECT_EQ(images::full_name("team/app"), "docker.io/team/app:latest");
  EXPECT_EQ(images::full_name("localhost:5000/app"), "localhost:5000/app:latest");
}

TEST(DockerContext, AFileThatDoesNotDecodeIsNamed) {
  const Scratch scratch;
  scratch.write("contexts/meta/" + sha256("test") + "/meta.json", "{\"Name\": \"caf\xe9\"}");
  const Environment settings{
      {"DOCKER_CONFIG", scratch.path("")}, {"DOCKER_CONTEXT", "test"}, {"DOCKER_HOST", ""}};
  Environment before;
  const ScopeExit restore([&] {
    for (const auto& [name, value] : before) setenv(name.c_str(), value.c_str(), 1);
  });
  for (const auto& [name, value] : settings) {
    before[name] = environment(name.c_str());
    setenv(name.c_str(), value.c_str(), 1);
  }
  EXPECT_THAT(problem(docker::find_endpoint("")),
              testing::AllOf(HasSubstr("cannot read"), HasSubstr("meta.json")));
}

}  // namespace
}  // namespace mayfly
