#include <random>

#include "container/scratch.hpp"
#include "plan/resolve.hpp"
#include "support.hpp"

namespace mayfly::container {
namespace {

const PolicySpec& scratch_policy() {
  static const Policy policy = policy_of("filesystem: {scratch: {/opt/data: 8MiB}}");
  return spec_of(policy);
}

Expected<ScratchPlan> scratch_for(const std::vector<WantedFolder>& wanted) {
  return plan_scratch(scratch_policy(), wanted, scratch_policy().filesystem.shm);
}

std::int64_t scratch_size(const ScratchPlan& plan, std::string_view path) {
  return Mounts{.scratch = plan.folders}.size_of(path).count;
}

TEST(ContainerScratch, WishesThatThePolicyMeetsLeaveItsListAsItIs) {
  const auto plan = scratch_for({{"/workspace"}, {"/tmp/a"}, {"/dev/shm/b"}, {"/opt/data"}});
  EXPECT_EQ(plan.value().folders, mounts_of(scratch_policy().filesystem).scratch);
  EXPECT_TRUE(plan->warnings.empty());
}

TEST(ContainerScratch, AFolderOfThePolicyCanOnlyShrink) {
  const auto plan =
      plan_scratch(scratch_policy(), {{"/tmp", Bytes{1}}, {"/opt/data", Bytes{gib}}}, {mib})
          .value();
  EXPECT_EQ(scratch_size(plan, "/tmp"), 4 * kib);
  EXPECT_EQ(scratch_size(plan, "/dev/shm"), mib);
  EXPECT_EQ(scratch_size(plan, "/opt/data"), 8 * mib);
  EXPECT_THAT(plan.warnings, ElementsAre(HasSubstr("'/opt/data' was lowered to 8MiB")));
}

TEST(ContainerScratch, NewFoldersTakeTheirRoomFromTheWorkspace) {
  const auto half = scratch_for({{"/sandbox"}, {"/sandbox/in", Bytes{mib}}}).value();
  EXPECT_EQ(half.folders.back(), (ScratchFolder{"/sandbox", {32 * mib}, true, true}));
  EXPECT_EQ(scratch_size(half, "/workspace"), 32 * mib);
  EXPECT_THAT(half.warnings, ElementsAre(HasSubstr("shares the 32MiB of '/sandbox'")));

  const auto mixed = scratch_for({{"/a", Bytes{gib}}, {"/b"}, {"/c", Bytes{2 * mib}}}).value();
  EXPECT_EQ(scratch_size(mixed, "/a"), 30 * mib);
  EXPECT_EQ(scratch_size(mixed, "/b"), 16 * mib);
  EXPECT_EQ(scratch_size(mixed, "/c"), 2 * mib);
  EXPECT_EQ(scratch_size(mixed, "/workspace"), 16 * mib);
  EXPECT_THAT(mixed.warnings, ElementsAre(HasSubstr("'/a' was lowered to 30MiB")));
}

TEST(ContainerScratch, APathOrCountThatCannotWorkIsRefused) {
  for (const std::string path : {"/proc/x", "/usr", "/home", "/opt", "/a,b"}) {
    const auto plan = scratch_for({{path}});
    EXPECT_EQ(error_code(plan), "forbidden");
    EXPECT_THAT(problem(plan), HasSubstr("'" + path + "' cannot be a scratch folder"));
  }
  std::vector<WantedFolder> wanted;
  for (int index = 0; index < 8; ++index) wanted.push_back({"/f" + std::to_string(index)});
  EXPECT_EQ(problem(scratch_for(wanted)), "no error");
  const Policy tiny = policy_of("filesystem: {workspace: 32KiB}");
  EXPECT_THAT(problem(plan_scratch(spec_of(tiny), wanted, {})), HasSubstr("has no room"));
  wanted.push_back({"/ninth"});
  EXPECT_THAT(problem(scratch_for(wanted)), HasSubstr("more than 8"));
}

TEST(ContainerScratch, AnyWishesStayWithinThePolicyAndGiveOneListInAnyOrder) {
  const std::array paths{"/workspace", "/tmp", "/a", "/a-b", "/a/b", "/c", "/d/e", "/opt/data"};
  const auto total = [](const std::vector<ScratchFolder>& folders) {
    std::int64_t sum = 0;
    for (const ScratchFolder& folder : folders) sum += folder.size.count;
    return sum;
  };
  std::mt19937_64 random(1);  // NOLINT: a fixed seed makes the test repeatable
  for (int round = 0; round < 500; ++round) {
    PolicySpec policy = scratch_policy();
    policy.filesystem.workspace.count = 20 * kib + static_cast<std::int64_t>(random() % mib);
    std::vector<WantedFolder> wanted(random() % 10);
    for (WantedFolder& folder : wanted) {
      folder.path = paths.at(random() % paths.size());
      const auto size = static_cast<std::int64_t>(random() >> (round % 2 == 0 ? 44U : 1U));
      if (random() % 3 != 0) folder.size = Bytes{size};
    }
    const ScratchPlan plan = plan_scratch(policy, wanted, {}).value();
    ASSERT_LE(total(plan.folders), total(mounts_of(policy.filesystem).scratch));
    for (const ScratchFolder& folder : plan.folders) ASSERT_GE(folder.size.count, 4 * kib);
    if (std::ranges::count(wanted, "/workspace", &WantedFolder::path) == 0) {
      const std::int64_t sharers = std::ssize(plan.folders) - 4;
      ASSERT_GT(scratch_size(plan, "/workspace") + 4 * kib,
                policy.filesystem.workspace.count / sharers);
    }

    std::shuffle(wanted.begin(), wanted.end(), random);
    const ScratchPlan shuffled = plan_scratch(policy, wanted, {}).value();
    ASSERT_EQ(shuffled.folders, plan.folders);
    ASSERT_EQ(shuffled.warnings, plan.warnings);
  }
}

}  // namespace
}  // namespace mayfly::container
