// What a change of policy does to the work under way, and what the metrics say.

#include <future>

#include "service/trial.hpp"
#include "service_support.hpp"

namespace mayfly::service {
namespace {

Policy policy_with_memory(const std::string& memory) {
  return policy_of("limits: {memory: " + memory + "}");
}

void replace_policy(TestService& test, const Policy& policy, std::size_t pool_size = 0) {
  std::vector<Runner> runners;
  const RunnerOptions options{.pool_size = pool_size, .audit_file = test.folder.path("audit.log")};
  runners.push_back(fake_runner(test.host, policy, options));
  test.service.replace_runners(std::move(runners));
}

std::vector<std::string> hashes_of_runs(const TestService& test) {
  std::vector<std::string> hashes;
  for (const Json& start : test.audit_events("start")) hashes.push_back(start["policy_hash"]);
  return hashes;
}

TEST(Reload, NewRunsGetTheNewPolicyAndThoseUnderWayKeepTheirs) {
  const Policy old_policy = policy_with_memory("100m");
  const Policy new_policy = policy_with_memory("200m");
  TestServer server({.policy = old_policy});
  const std::string session = text_of(server.post("/v1/sessions", Json::object()).json()["id"]);
  auto running = std::async(std::launch::async, [&] {
    return server.post("/v1/runs", {{"code", "wait go\nout done"}});
  });
  ASSERT_TRUE(server.host.eventually([](const FakeState& state) { return !state.runs.empty(); }));

  replace_policy(server, new_policy);
  EXPECT_EQ(server.post("/v1/runs", {{"code", "out new"}}).status, 200);
  EXPECT_EQ(server.host.state().launches.back().spec.limits.memory.count, 200 * mib);
  server.host.open_gate("go");
  EXPECT_EQ(running.get().json()["stdout"], "done\n");
  EXPECT_EQ(server.post("/v1/sessions/" + session + "/runs", {{"code", "out old"}}).status, 200);
  EXPECT_THAT(hashes_of_runs(server),
              ElementsAre(old_policy.hash(), new_policy.hash(), old_policy.hash()));

  EXPECT_EQ(server.metric("mayfly_replaced_policies"), 1);
  EXPECT_EQ(server.call({.method = "DELETE", .path = "/v1/sessions/" + session}).status, 204);
  EXPECT_TRUE(server.metric_becomes("mayfly_replaced_policies", 0));
}

TEST(Reload, EmptiesTheOldPoolEvenWhileItsPolicyIsInUse) {
  TestService test({}, policy_with_memory("100m"));
  replace_policy(test, policy_with_memory("200m"), 2);
  const RunnerHandle in_use = test.service.runner_of("test");
  ASSERT_TRUE(test.metric_becomes("mayfly_pool_ready", 2));
  replace_policy(test, policy_with_memory("300m"));
  EXPECT_TRUE(in_use->run({.code = "out late"}));
  EXPECT_TRUE(
      test.host.eventually([](const FakeState& state) { return state.live_sandboxes.empty(); }));
}

TEST(Reload, LeavesTheServerReadyWhileTheNewPoolFills) {
  TestService test({}, policy_with_memory("100m"));
  test.host.change([](FakeState& state) { state.closed_gates = {"launch"}; });
  replace_policy(test, policy_with_memory("200m"), 2);
  EXPECT_EQ(problem(test.service.ready()), "no error");
  test.host.change([](FakeState& state) { state.closed_gates.clear(); });
}

TEST(Reload, RefusesOnlyAPolicyThatBreaksSomething) {
  FakeHost host;
  host.change([](FakeState& state) { state.missing_images = {"absent"}; });
  const auto outcome = [&](const std::string& current_languages,
                           const std::string& newer_languages) {
    Runner current = fake_runner(host, policy_of("languages: " + current_languages));
    Runner newer = fake_runner(host, policy_of("env: {A: b}\nlanguages: " + newer_languages));
    return problem(try_successor(newer, current, {}));
  };
  const std::string without_python = "{python: {image: absent}}";
  EXPECT_EQ(outcome("{}", "{}"), "no error");
  EXPECT_EQ(host.state().launches.size(), 1);
  EXPECT_THAT(outcome("{}", without_python), HasSubstr("cannot run python"));
  EXPECT_THAT(outcome("{}", "{bash: {image: absent}}"), HasSubstr("cannot run bash"));
  EXPECT_EQ(outcome(without_python, without_python), "no error");
  host.change([](FakeState& state) { state.launch_errors = {{"start_failed", "too small", ""}}; });
  EXPECT_THAT(outcome("{}", "{}"), HasSubstr("cannot run python: too small"));
}

TEST(Metrics, NameThePolicyTheRuntimeAndTheKey) {
  TestServer server({.policy = policy_of("runtime: runsc")});
  ASSERT_EQ(server.post("/v1/runs", {{"code", "out hi"}}, "bob").status, 200);
  ASSERT_EQ(server.post("/v1/runs", {{"code", "x"}, {"policy", "invented"}}, "ann").status, 400);
  for (const char* series :
       {R"(mayfly_runs_total{policy="test",status="ok",warm="false",runtime="runsc",key="bob"})",
        R"(mayfly_run_seconds_bucket{policy="test",runtime="runsc",key="bob",le="+Inf"})",
        R"(mayfly_run_seconds_count{policy="test",runtime="runsc",key="bob"})",
        R"(mayfly_errors_total{code="unknown_policy",policy="",key="ann"})"}) {
    EXPECT_EQ(server.metric(series), 1) << series;
  }
}

TEST(Metrics, ShowAPoolThatCannotFill) {
  TestService test({}, policy_with_memory("100m"));
  test.host.change([](FakeState& state) {
    state.outage = Error{"engine_error", "down", "", true};
  });
  replace_policy(test, policy_with_memory("200m"), 1);
  EXPECT_TRUE(test.metric_becomes("mayfly_pool_failing", 1));
  test.host.change([](FakeState& state) { state.outage.reset(); });
  EXPECT_TRUE(test.metric_becomes("mayfly_pool_failing", 0));
}

TEST(Metrics, HaveABoundedNumberOfKeys) {
  Metrics metrics;
  for (int key = 0; key < 150; ++key) metrics.count_error({.key = std::to_string(key)}, "x");
  metrics.count_error({.key = "7"}, "x");
  const std::string text = metrics.text();
  EXPECT_THAT(text, HasSubstr("key=\"7\"} 2\n"));
  EXPECT_THAT(text, HasSubstr("key=\"(other)\"} 50\n"));
}

}  // namespace
}  // namespace mayfly::service
