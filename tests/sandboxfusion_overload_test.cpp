// How SandboxFusion's /run_code answers on a server that is overloaded.

#include <sys/socket.h>

#include "compat/sandboxfusion/overload.hpp"
#include "service_support.hpp"

namespace mayfly {
namespace {

namespace sandboxfusion = compat::sandboxfusion;

// verl's timeout is the sum of the two timeouts plus 10s. The negative one leaves it 4.6s, of which
// the server uses 0.6s, so that these tests need not wait.
HttpRequest impatient_call(const std::string& code, const std::string& key = "ann") {
  const Json body{
      {"code", code}, {"language", "python"}, {"run_timeout", 5}, {"compile_timeout", -10.4}};
  return {.method = "POST", .path = "/run_code", .body = dump(body), .key = key};
}

HttpRequest timed_call(const std::string& code, double seconds) {
  const Json body{{"code", code}, {"language", "python"}, {"run_timeout", seconds}};
  return {.method = "POST", .path = "/run_code", .body = dump(body)};
}

TEST(SandboxFusionOverload, TheWaitAndTheLongestRunFitInVerlsTimeout) {
  const auto plan_for = [](const std::string& language) {
    const Request request{.language = language, .timeout = 10s, .compile_timeout = 10s};
    return sandboxfusion::plan_time(20, sandboxfusion::longest_run(request, Policy()));
  };
  EXPECT_EQ(plan_for("python").answer_within, 26s);
  EXPECT_EQ(plan_for("python").max_wait, 14s);
  EXPECT_EQ(plan_for("cpp").max_wait, 4s);
  EXPECT_EQ(sandboxfusion::plan_time(1e300, 10s).answer_within, 1h);
  EXPECT_EQ(sandboxfusion::plan_time(-1e300, 10s).max_wait, 0s);
}

TEST(SandboxFusionOverload, ARequestGetsOne504AndItsRetryWaitsForAsLongAsItTakes) {
  TestServer server({.service = {.max_running = 1}});
  const Fd busy = server.send(timed_call("wait go", 10));
  ASSERT_TRUE(server.metric_becomes("mayfly_running", 1));
  EXPECT_EQ(server.call(impatient_call("out right")).status, 504);
  EXPECT_EQ(server.call(impatient_call("out right", "bob")).status, 504);

  const Fd retry = server.send(impatient_call("out right"));
  char first_byte = 0;
  ASSERT_EQ(::recv(retry.get(), &first_byte, 1, MSG_PEEK), 1);
  EXPECT_EQ(server.metric("mayfly_queued"), 1);
  server.host.open_gate("go");
  const HttpReply reply = TestServer::receive(retry);
  EXPECT_EQ(reply.status, 200);
  EXPECT_EQ(reply.json()["run_result"]["stdout"], "right\n");
}

TEST(SandboxFusionOverload, ARetryThatHangsUpLeavesTheQueue) {
  TestServer server({.service = {.max_running = 1}});
  const Fd busy = server.send(timed_call("wait go", 10));
  ASSERT_TRUE(server.metric_becomes("mayfly_running", 1));
  ASSERT_EQ(server.call(impatient_call("out right")).status, 504);
  {
    const Fd retry = server.send(impatient_call("out right"));
    char first_byte = 0;
    ASSERT_EQ(::recv(retry.get(), &first_byte, 1, MSG_PEEK), 1);
  }
  EXPECT_TRUE(server.metric_becomes("mayfly_queued", 0));
}

TEST(SandboxFusionOverload, ARunThatTimedOutOnASharedCoreGetsAWholeOneAndMoreTime) {
  TestServer server({.service = {.max_running = 4, .cores = 1}});
  const HttpRequest starved = timed_call("cpu 150\nwait slow\nout right", 0.2);
  const auto status_of_run = [](const HttpReply& reply) {
    return text_of(reply.json()["run_result"]["status"]);
  };
  EXPECT_EQ(status_of_run(server.call(starved)), "TimeLimitExceeded");

  const Fd neighbour = server.send(timed_call("wait go", 10));
  ASSERT_TRUE(server.metric_becomes("mayfly_running", 1));
  EXPECT_EQ(status_of_run(server.call(timed_call("cpu 0\nwait never", 0.05))), "TimeLimitExceeded");
  ASSERT_EQ(server.call(starved).status, 504);

  const Fd retry = server.send(starved);
  ASSERT_TRUE(server.metric_becomes("mayfly_queued", 1));
  EXPECT_EQ(server.call(impatient_call("out 1", "bob")).status, 200);
  server.host.open_gate("go");
  std::this_thread::sleep_for(300ms);
  server.host.open_gate("slow");
  EXPECT_EQ(TestServer::receive(retry).json()["run_result"]["stdout"], "right\n");

  // The key has all of its slots again.
  const Fd first = server.send(timed_call("wait never", 10));
  const Fd second = server.send(timed_call("wait never", 10));
  EXPECT_TRUE(server.metric_becomes("mayfly_running", 2));
}

TEST(SandboxFusionOverload, ARetryStillTimesOutIfItSpinsOrSleepsTooLong) {
  TestServer server({.service = {.max_running = 1, .max_waiting = 0}});
  const std::vector<HttpRequest> calls{timed_call("cpu 51", 0.05),
                                       timed_call("cpu 0\nsleep 100", 0.05)};
  const Fd busy = server.send(timed_call("wait go", 10));
  ASSERT_TRUE(server.metric_becomes("mayfly_running", 1));
  for (const HttpRequest& call : calls) ASSERT_EQ(server.call(call).status, 504);
  server.host.open_gate("go");
  ASSERT_EQ(TestServer::receive(busy).status, 200);
  for (const HttpRequest& call : calls)
    EXPECT_EQ(server.call(call).json()["run_result"]["status"], "TimeLimitExceeded") << call.body;
}

TEST(SandboxFusionOverload, RefusalsAreRememberedForALimitedTimeAndNumber) {
  using sandboxfusion::RefusedRequests;
  RefusedRequests refused;
  const Deadline now = Clock::now();
  refused.add("bob", "0", now);
  for (std::size_t number = 0; number <= RefusedRequests::max_per_key; ++number)
    refused.add("ann", std::to_string(number), now);
  EXPECT_FALSE(refused.contains("ann", "0", now));
  EXPECT_TRUE(refused.contains("ann", "1", now));
  EXPECT_TRUE(refused.contains("bob", "0", now));
  EXPECT_FALSE(refused.contains("bob", "0", now + RefusedRequests::kept));
}

}  // namespace
}  // namespace mayfly
