// Admission, sessions and background runs, with no protocol in between.

#include <atomic>
#include <future>
#include <latch>

#include "http/run_stream.hpp"
#include "service/refusals.hpp"
#include "service_support.hpp"

namespace mayfly::service {
namespace {

// With this capacity, a key's share holds two reservations for the default policy's largest result.
const std::int64_t two_runs_a_key = Budget::capacity_for_share(2 * Policy().max_result_bytes());

SessionHandle open(TestService& test, const std::string& key) {
  return test.service.open_session(*test.caller(key), "", {}).value();
}

std::string run(TestService& test, const std::string& key, const std::string& code) {
  const auto result = test.service.run(*test.caller(key), {.code = code});
  return result ? result->stdout_data : result.error().code;
}

std::string read(TestService& test, const SessionHandle& session, const std::string& path) {
  const auto caller = test.caller(session->owner().name);
  auto ticket = test.service.admit_file_call(*caller, session);
  if (!ticket) return ticket.error().code;
  const auto content = ticket->read(path);
  return content ? *content : content.error().code;
}

void write(TestService& test, const SessionHandle& session, const File& file) {
  const auto caller = test.caller(session->owner().name);
  EXPECT_EQ(code_of(test.service.admit_file_call(*caller, session)->write(file)), "ok");
}

TEST(Service, RunsUnderTheKeysNameAndCountsTheRun) {
  TestService test;
  const auto result = test.service.run(*test.caller("bob"), {.code = "out hi", .caller = "forged"});
  EXPECT_EQ(result.value().stdout_data, "hi\n");
  EXPECT_EQ(test.audit_events("start").at(0)["caller"], "bob");
  EXPECT_EQ(test.metric("mayfly_runs_total"), 1);
  EXPECT_EQ(test.metric("mayfly_running") + test.metric("mayfly_in_flight_bytes"), 0);
}

TEST(Service, RecordsARefusalOnceAndDoesNotCountItAgainstTheRate) {
  TestService test({.user_rate = parse_rate("1/h")});
  const auto caller = test.caller("ann");
  const auto refused = test.service.admit_run(*caller, {.code = "", .policy = "absent"});
  ASSERT_EQ(code_of(refused), "unknown_policy");
  test.service.record_failure(*caller, refused.error());
  EXPECT_EQ(test.metric("mayfly_errors_total"), 1);
  EXPECT_EQ(run(test, "ann", "out 1"), "1\n");
  EXPECT_EQ(run(test, "ann", "out 1"), "rate_limited");
  EXPECT_EQ(run(test, "bob", "out 1"), "1\n");
}

TEST(Service, RecordsARefusedRunInASessionUnderItsOwnersNames) {
  TestService test;
  const auto caller = test.caller("ann");
  const auto session = test.service.open_session(*caller, "", {.end_user = "eve"}).value();
  const Request request{.language = "cobol", .caller = "forged"};
  ASSERT_FALSE(test.service.admit_run(*caller, request, session, WhenBusy::refuse));
  const Json line = test.audit_events("refused").at(0);
  EXPECT_EQ(line["caller"], "ann");
  EXPECT_EQ(line["end_user"], "eve");
}

TEST(Refusals, OnlyCountsThoseOfACallerWhoHasHadTooManyLines) {
  const TestService test;
  {
    Refusals refusals(test.folder.path("audit.log"), {.count = 2, .period = 24h});
    for (const char* code : {"rate_limited", "forbidden", "forbidden", "too_large", "too_large"}) {
      refusals.record({.caller = "ann"}, fail(code, "", "").value());
    }
    refusals.record({.caller = "bob"}, fail("forbidden", "", "").value());
  }
  std::vector<std::string> callers;
  for (const Json& line : test.audit_events("refused")) callers.push_back(text_of(line["caller"]));
  EXPECT_THAT(callers, ElementsAre("ann", "ann", "bob"));
  const std::vector<Json> sums = test.audit_events("more_refused");
  ASSERT_EQ(sums.size(), 1U);
  EXPECT_EQ(sums[0]["caller"], "ann");
  EXPECT_EQ(sums[0]["counts"], Json({{"forbidden", 1}, {"too_large", 2}}));
}

TEST(Service, AFullQueueCostsNoOperationAnyOfItsRate) {
  TestService test({.user_rate = parse_rate("2/h"), .max_running = 1, .max_waiting = 0});
  const SessionHandle session = open(test, "ann");
  {
    const auto bob = test.caller("bob");
    const auto only_slot = test.service.admit_run(*bob, {.code = ""});
    for (int attempt = 0; attempt < 3; ++attempt) {
      EXPECT_EQ(run(test, "ann", ""), "queue_full");
      EXPECT_EQ(code_of(test.service.open_session(*test.caller("ann"), "", {})), "queue_full");
      EXPECT_EQ(read(test, session, "a"), "queue_full");
    }
  }
  EXPECT_EQ(read(test, session, "a"), "file_not_found");
  EXPECT_EQ(code_of(test.service.open_session(*test.caller("ann"), "", {})), "ok");
  EXPECT_EQ(run(test, "ann", ""), "rate_limited");
}

TEST(Service, FileCallsAreRatedApartFromRuns) {
  TestService test({.user_rate = parse_rate("2/h")});
  const SessionHandle session = open(test, "ann");
  write(test, session, {"a", "1"});
  EXPECT_EQ(read(test, session, "a"), "1");
  EXPECT_EQ(read(test, session, "a"), "rate_limited");
  EXPECT_EQ(run(test, "ann", "out 1"), "1\n");
}

TEST(Service, AKeyThatWaitsForItsOwnBytesHoldsNoSlot) {
  TestService test({.max_running = 1, .max_in_flight = 2 * two_runs_a_key});
  std::vector<std::unique_ptr<Caller>> unread;
  for (int count = 0; count < 4; ++count) {
    unread.push_back(test.caller("ann"));
    ASSERT_TRUE(test.service.run(*unread.back(), {.code = ""}));
  }
  auto fifth = std::async(std::launch::async, [&] { return run(test, "ann", "out 5"); });
  EXPECT_TRUE(test.metric_becomes("mayfly_queued", 1));
  EXPECT_EQ(run(test, "bob", "out bob"), "bob\n");
  EXPECT_EQ(test.metric("mayfly_queued"), 1);
  unread.pop_back();
  EXPECT_EQ(fifth.get(), "5\n");
}

TEST(Service, AWaitForBytesEndsAsOverloaded) {
  TestService test({.max_wait = 10ms, .max_in_flight = two_runs_a_key});
  const auto first = test.caller("ann");
  const auto second = test.caller("ann");
  ASSERT_TRUE(test.service.run(*first, {.code = ""}) && test.service.run(*second, {.code = ""}));
  EXPECT_EQ(run(test, "ann", ""), "overloaded");
}

TEST(Service, FileCallsBehindARunHoldNothingAndAreBounded) {
  TestService test({.max_session_waiters_per_key = 2});
  const SessionHandle session = open(test, "ann");
  write(test, session, {"a", "kept"});
  const auto runner = test.caller("ann");
  auto ticket = test.service.admit_run(*runner, {.code = ""}, session, WhenBusy::refuse);

  std::atomic<int> refused = 0;
  std::vector<std::future<std::string>> calls;
  for (int count = 0; count < 3; ++count) {
    calls.push_back(std::async(std::launch::async, [&] {
      std::string content = read(test, session, "a");
      if (content == "queue_full") ++refused;
      return content;
    }));
  }
  // Once one call is refused, the other two are waiting.
  EXPECT_TRUE(becomes_true([&] { return refused == 1; }));
  EXPECT_EQ(test.metric("mayfly_running") + test.metric("mayfly_queued"), 1);
  EXPECT_EQ(test.metric("mayfly_in_flight_bytes"), Policy().max_result_bytes());

  EXPECT_TRUE(std::move(*ticket).run());
  std::vector<std::string> contents;
  for (auto& call : calls) contents.push_back(call.get());
  EXPECT_THAT(contents, testing::UnorderedElementsAre("kept", "kept", "queue_full"));
}

TEST(Service, ReadingAFileReservesItsSize) {
  TestService test;
  const SessionHandle session = open(test, "ann");
  write(test, session, {"a", std::string(mib, 'x')});
  const auto caller = test.caller("ann");
  auto ticket = test.service.admit_file_call(*caller, session);
  const std::int64_t before = test.metric("mayfly_in_flight_bytes");
  EXPECT_LT(before, mib);
  ASSERT_TRUE(ticket->read("a"));
  EXPECT_EQ(test.metric("mayfly_in_flight_bytes") - before, mib);
}

TEST(Service, AReadThatDoesNotFitWaitsWithoutItsSlot) {
  TestService test({.max_running = 1, .max_in_flight = 4 * mib});
  const SessionHandle session = open(test, "ann");
  write(test, session, {"a", std::string(2 * mib, 'x')});
  auto unread = test.caller("ann");
  ASSERT_TRUE(test.service.reserve_reply(*unread, 2 * mib));
  auto content = std::async(std::launch::async, [&] { return read(test, session, "a"); });
  EXPECT_TRUE(test.metric_becomes("mayfly_queued", 1));
  EXPECT_EQ(run(test, "bob", "out bob"), "bob\n");
  unread.reset();
  EXPECT_EQ(content.get().size(), 2 * mib);
}

TEST(Service, OnlyAnotherRunMakesASessionBusy) {
  TestService test;
  const SessionHandle session = open(test, "ann");
  const auto run_in_session = [&] {
    const auto caller = test.caller("ann");
    return code_of(test.service.admit_run(*caller, {.code = ""}, session, WhenBusy::refuse));
  };
  const auto holder = test.caller("ann");
  std::future<std::string> first;
  std::future<std::string> second;
  {
    const auto file_call = test.service.admit_file_call(*holder, session);
    first = std::async(std::launch::async, run_in_session);
    second = std::async(std::launch::async, run_in_session);
    EXPECT_TRUE(test.metric_becomes("mayfly_errors_total", 1));
  }
  EXPECT_THAT((std::vector{first.get(), second.get()}),
              testing::UnorderedElementsAre("ok", "session_busy"));
}

TEST(SessionRegistry, KeepsASessionForItsKeyAndTellsItWhyItEnded) {
  TestService test({.max_sessions_per_key = 1});
  const Key ann = test.caller("ann")->key;
  const Key bob = test.caller("bob")->key;
  const SessionHandle session = open(test, "ann");
  EXPECT_EQ(code_of(test.service.open_session(*test.caller("ann"), "", {})), "too_many_sessions");
  EXPECT_THAT(test.service.sessions_of(ann), ElementsAre(session));
  EXPECT_THAT(test.service.sessions_of(bob), ElementsAre());
  EXPECT_THAT(problem(test.service.find_session(bob, session->id())), HasSubstr("no such session"));

  session->set_ends_at(Clock::now());
  EXPECT_TRUE(open(test, "ann"));
  EXPECT_THAT(problem(test.service.find_session(ann, session->id())), HasSubstr("was closed"));
  EXPECT_THAT(problem(test.service.find_session(bob, session->id())), HasSubstr("no such session"));
}

// Stands for a session that is slow to go, as when the engine or the audit log is.
struct SlowToDestroy : Attachment {
  SlowToDestroy(std::latch& its_started, std::latch& its_may_finish)
      : started(its_started), may_finish(its_may_finish) {}
  ~SlowToDestroy() override {
    started.count_down();
    may_finish.wait();
  }
  SlowToDestroy(const SlowToDestroy&) = delete;
  SlowToDestroy& operator=(const SlowToDestroy&) = delete;

  std::latch& started;
  std::latch& may_finish;
};

TEST(SessionRegistry, ASessionThatIsSlowToEndDelaysNoOther) {
  std::latch started(1);
  std::latch may_finish(1);
  TestService test;
  const SessionHandle other = open(test, "bob");
  // The test keeps no handle to this session, so it is the registry that destroys it.
  OpenSession* slow = open(test, "ann").get();
  slow->attach(std::make_shared<SlowToDestroy>(started, may_finish));
  slow->set_ends_at(Clock::now());
  started.wait();
  auto found = std::async(std::launch::async, [&] {
    return code_of(test.service.find_session(other->owner(), other->id()));
  });
  EXPECT_EQ(found.wait_for(10s), std::future_status::ready);
  may_finish.count_down();
  EXPECT_EQ(found.get(), "ok");
}

// Submits runs, and gathers what each printed or its error's code.
class Submissions {
 public:
  Expected<void> submit(TestService& test, const std::string& key, const std::string& code) {
    return test.service.submit(
        *test.caller(key), {.code = code}, [this](Expected<RunTicket> ticket) {
          const auto result = ticket ? std::move(*ticket).run() : Expected<Result>(failure(ticket));
          const std::lock_guard lock(mutex_);
          outcomes_.push_back(result ? result->stdout_data : result.error().code);
          threads_.insert(std::this_thread::get_id());
        });
  }
  std::vector<std::string> outcomes() {
    const std::lock_guard lock(mutex_);
    return outcomes_;
  }
  std::size_t threads() {
    const std::lock_guard lock(mutex_);
    return threads_.size();
  }

 private:
  std::mutex mutex_;
  std::vector<std::string> outcomes_;
  std::set<std::thread::id> threads_;
};

TEST(BackgroundRuns, OutwaitAFullQueueOnFewThreadsAndAreDrained) {
  Submissions runs;
  TestService test({.max_running = 2, .max_waiting = 0, .max_wait = 1ms});
  for (int count = 0; count < 10; ++count) ASSERT_TRUE(runs.submit(test, "ann", "wait go\nout 1"));
  EXPECT_EQ(test.metric("mayfly_queued"), 8);
  test.service.stop_accepting();
  test.host.open_gate("go");
  test.service.drain({});
  EXPECT_EQ(runs.outcomes(), std::vector<std::string>(10, "1\n"));
  EXPECT_LE(runs.threads(), 2);
  EXPECT_EQ(test.metric("mayfly_in_flight_bytes"), 0);
}

TEST(BackgroundRuns, OfOneKeyDoNotHoldUpAnothers) {
  Submissions runs;
  TestService test({.max_running = 1, .max_in_flight = 2 * two_runs_a_key});
  auto unread = test.caller("ann");
  unread->account.hold_reply(gib);
  for (int count = 0; count < 5; ++count) ASSERT_TRUE(runs.submit(test, "ann", "out ann"));
  ASSERT_TRUE(runs.submit(test, "bob", "out bob"));
  EXPECT_TRUE(becomes_true([&] { return !runs.outcomes().empty(); }));
  EXPECT_THAT(runs.outcomes(), ElementsAre("bob\n"));
  unread.reset();
  test.service.drain({});
  EXPECT_EQ(runs.outcomes().size(), 6);
}

TEST(BackgroundRuns, AreCancelledWithTheService) {
  Submissions runs;
  {
    TestService test({.max_running = 1});
    for (int count = 0; count < 3; ++count) ASSERT_TRUE(runs.submit(test, "ann", "wait never"));
  }
  EXPECT_EQ(runs.outcomes(), std::vector<std::string>(3, "cancelled"));
}

TEST(ThreadLimit, RefusesABackgroundRunAndAStreamAndRefundsThem) {
  Submissions runs;
  TestService test({.user_rate = parse_rate("1/h")});
  ASSERT_EQ(run(test, "bob", ""), "");  // This starts the audit log's thread.
  {
    const ThreadLimit limit;
    EXPECT_EQ(code_of(runs.submit(test, "ann", "")), "start_failed");
    http::Exchange exchange;
    exchange.caller = test.caller("ann");
    auto ticket = test.service.admit_run(*exchange.caller, {.code = ""});
    ASSERT_TRUE(ticket);
    EXPECT_EQ(code_of(http::stream_run(exchange, std::move(*ticket), {})), "start_failed");
  }
  EXPECT_EQ(test.metric("mayfly_running"), 0);
  EXPECT_EQ(run(test, "ann", "out 1"), "1\n");
}

}  // namespace
}  // namespace mayfly::service
