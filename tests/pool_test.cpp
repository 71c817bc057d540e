// The pool of started sandboxes, on the fake backend.

#include <future>

#include "fakes/fake_backend.hpp"
#include "support.hpp"

namespace mayfly {
namespace {

using testing::IsEmpty;

class Pooling : public testing::Test {
 protected:
  void start(std::size_t size) { runner = fake_runner(host, {}, {.pool_size = size}); }

  static bool eventually(const std::function<bool()>& condition) {
    const Deadline deadline = Clock::now() + 10s;
    while (!condition() && Clock::now() < deadline) std::this_thread::sleep_for(2ms);
    return condition();
  }
  bool fills_to(std::size_t count) {
    return eventually([&] { return runner->pooled() == count; });
  }
  bool is_removed(const std::string& id) {
    return host.eventually(
        [&](const FakeState& state) { return !state.live_sandboxes.contains(id); });
  }
  Result run(const Request& request = {.code = "out a"}) { return runner->run(request).value(); }

  FakeHost host;
  std::optional<Runner> runner;
};

TEST_F(Pooling, EachSandboxServesOneRunAndIsReplaced) {
  start(2);
  std::set<std::string> ids;
  for (int count = 0; count < 5; ++count) {
    ASSERT_TRUE(fills_to(2));
    const Result result = run();
    EXPECT_TRUE(result.warm);
    EXPECT_TRUE(is_removed(result.sandbox_id));
    ids.insert(result.sandbox_id);
  }
  EXPECT_EQ(ids.size(), 5);
  runner.reset();
  EXPECT_THAT(host.state().live_sandboxes, IsEmpty());
}

TEST_F(Pooling, AnotherLanguageIsKeptFromItsFirstUse) {
  start(1);
  const Request bash{.code = "out a", .language = "bash"};
  EXPECT_FALSE(run(bash).warm);
  ASSERT_TRUE(fills_to(2));
  EXPECT_TRUE(run(bash).warm);
}

TEST_F(Pooling, OnlyASessionsSandboxHasALongLifetime) {
  start(1);
  ASSERT_TRUE(fills_to(1));
  const Session session = runner->open_session().value();
  ASSERT_TRUE(fills_to(2));
  const std::vector<FakeLaunch> launches = host.state().launches;
  EXPECT_LT(launches.at(0).lifetime, 15min);
  EXPECT_GT(launches.at(1).lifetime, 1h);
  EXPECT_GT(launches.at(2).lifetime, 1h);
}

TEST_F(Pooling, DeadAndOutdatedSandboxesAreReplaced) {
  start(1);
  ASSERT_TRUE(fills_to(1));
  host.kill("fake-1");
  EXPECT_TRUE(is_removed("fake-1"));
  ASSERT_TRUE(fills_to(1));
  host.change([](FakeState& state) { state.image_id = "sha256:new"; });
  EXPECT_EQ(run().image_id, "sha256:new");
}

TEST_F(Pooling, ASandboxThatDiedAMomentAgoIsNotHandedOut) {
  start(1);
  ASSERT_TRUE(fills_to(1));
  host.kill("fake-1");
  EXPECT_EQ(run().status, Status::ok);
}

TEST_F(Pooling, ReadinessTellsWhyItCannotFillAndItRecovers) {
  const Error missing{"image_missing", "no image", "Pull it.", true};
  host.change([&](FakeState& state) { state.launch_errors.assign(1000, missing); });
  start(1);
  EXPECT_TRUE(eventually([&] { return error_code(runner->ready()) == "image_missing"; }));
  host.change([](FakeState& state) {
    // It has backed off, and has not used them all up.
    EXPECT_GT(state.launch_errors.size(), 900);
    state.launch_errors.clear();
  });
  EXPECT_TRUE(eventually([&] { return runner->ready().has_value(); }));
}

TEST_F(Pooling, ASandboxWhoseGuestMayStillRunIsRemovedBeforeTheReply) {
  start(1);
  ASSERT_TRUE(fills_to(1));
  host.change([](FakeState& state) { state.closed_gates = {"removal"}; });
  auto result = std::async([&] { return run({.code = "hang", .timeout = 1ms}); });
  EXPECT_TRUE(host.eventually([](const FakeState& state) { return state.blocked_at_gates == 1; }));
  EXPECT_EQ(result.wait_for(50ms), std::future_status::timeout);
  host.open_gate("removal");
}

TEST_F(Pooling, ASlowRemovalDelaysNoRun) {
  start(2);
  ASSERT_TRUE(fills_to(2));
  host.change([](FakeState& state) { state.closed_gates = {"removal"}; });
  auto runs = std::async([&] {
    run();
    EXPECT_TRUE(
        host.eventually([](const FakeState& state) { return state.blocked_at_gates == 1; }));
    run();
  });
  EXPECT_EQ(runs.wait_for(5s), std::future_status::ready);
  host.open_gate("removal");
}

}  // namespace
}  // namespace mayfly
