// What a Docker socket needs of a real backend: images that the policy does not name, and specs
// with lower limits and more scratch folders. integration/test_scratch.py runs this on each
// backend, with the policy in MAYFLY_TEST_POLICY and an image called test/described.

#include <gtest/gtest.h>

#include <algorithm>
#include <map>

#include "backend/engines.hpp"
#include "base/files.hpp"
#include "sandbox/sandbox.hpp"
#include "wait_for_exit.hpp"

namespace mayfly {
namespace {

using Texts = std::vector<std::string>;

RunnerOptions options_from_environment() {
  const std::map<std::string, EngineKind> kinds{{"docker", EngineKind::docker},
                                                {"containerd", EngineKind::containerd},
                                                {"oci", EngineKind::oci}};
  return {.engine = kinds.at(environment("MAYFLY_ENGINE"))};
}

std::string output_of(Sandbox& sandbox, const std::string& script) {
  std::string output;
  const auto append = [&](Stream /*stream*/, std::string_view bytes) { output += bytes; };
  const Command command{.program = wire::Spawn{.argv = {"bash", "-c", script}}};
  EXPECT_TRUE(wait_for_exit(*sandbox.exec(command, {.on_output = append}, {}).value()));
  return output;
}

class RealBackend : public testing::Test {
 protected:
  const Policy policy = Policy::load(environment("MAYFLY_TEST_POLICY")).value();
  const std::unique_ptr<Backend> backend =
      make_backend(spec_of(policy), options_from_environment());
};

TEST_F(RealBackend, DescribesAndListsAnImage) {
  const ImageInfo image = backend->describe_image("docker.io/test/described", {}).value().value();
  EXPECT_EQ(image.names, Texts{"test/described:latest"});
  EXPECT_EQ(image.entrypoint, (Texts{"start", "now"}));
  EXPECT_EQ(image.command, Texts{"--fast"});
  EXPECT_EQ(std::ranges::count(image.env, "EDITION=1"), 1);
  EXPECT_EQ(image.directory, "/app");
  EXPECT_EQ(image.volumes, Texts{"/data"});
  EXPECT_EQ(image.labels.at("made-by"), "test");
  EXPECT_NEAR(image.created_seconds, unix_seconds(), 24 * 3600);
  EXPECT_GT(image.size, 0);

  const std::vector<ImageInfo> listed = backend->list_images({}).value();
  const auto found = std::ranges::find(listed, image.id, &ImageInfo::id);
  ASSERT_NE(found, listed.end());
  EXPECT_EQ(found->names, image.names);
  EXPECT_EQ(found->created_seconds, image.created_seconds);

  EXPECT_FALSE(backend->describe_image("test/absent", {}).value());
  EXPECT_FALSE(backend->describe_image("../info?", {}).value());
}

TEST_F(RealBackend, AChangedSpecHasItsSizesAndAResetEmptiesEveryScratchFolder) {
  const Language language{.images = {"mayfly/python:latest"}, .run = {"bash"}};
  SandboxSpec spec = backend->find_spec(language, {}).value();
  spec.limits.memory = {128 * mib};
  spec.limits.nano_cpus = nano_per_cpu / 2;
  spec.limits.processes = 32;
  for (ScratchFolder& folder : spec.mounts.scratch) {
    if (folder.path == home_folder) folder.size = {mib};
  }
  for (const char* path : {"/a/b/c", "/a", "/var/run", "/workspace/data"}) {
    spec.mounts.scratch.push_back({.path = path, .size = {mib}, .owned_by_guest = true});
  }
  Sandbox sandbox(backend->launch(spec, 180s, {}).value(), {});
  const auto hello = sandbox.await_hello({});
  ASSERT_TRUE(hello) << hello.error().message;

  EXPECT_EQ(output_of(sandbox,
                      "for folder in /home/user /workspace; do "
                      "head -c 2M /dev/zero >$folder/big 2>&-; echo $?; done"),
            "1\n0\n");
  ASSERT_EQ(output_of(sandbox, "rm /home/user/big /workspace/big; touch data/kept"), "");
  const Snapshot snapshot = sandbox.snapshot({mib}, {}).value();
  const std::string list = "find /a /var/run/ /workspace | sort";
  const std::string before = output_of(sandbox, list);
  ASSERT_EQ(output_of(sandbox,
                      "for folder in /a/b/c /a /var/run /workspace/data; do "
                      "mkdir -p $folder/d/e; touch $folder/f; chmod 0 $folder/d $folder; done; "
                      "touch /a/b/g 2>&-"),
            "");
  const auto reset = sandbox.reset({});
  ASSERT_TRUE(reset) << reset.error().message;
  ASSERT_TRUE(sandbox.put(snapshot.uploads(), {}));
  EXPECT_EQ(output_of(sandbox, list), before);
}

}  // namespace
}  // namespace mayfly
