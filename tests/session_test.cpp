// Sessions on the fake backend.

#include <future>

#include "base/json.hpp"
#include "base/text.hpp"
#include "fakes/fake_backend.hpp"
#include "runner/background_meter.hpp"
#include "support.hpp"

namespace mayfly {
namespace {

using testing::IsEmpty;

class Sessions : public testing::Test {
 protected:
  Session open(const SessionOptions& options = {}) { return runner->open_session(options).value(); }

  bool sandboxes_are_removed() {
    return host.eventually([](const FakeState& state) { return state.live_sandboxes.empty(); });
  }

  // Waits until the session's sandbox is gone, and gives the reason.
  std::string reason_for_end(Session& session) {
    EXPECT_TRUE(sandboxes_are_removed());
    EXPECT_FALSE(session.alive());
    return problem(session.run({.code = "out a"}));
  }

  // Starts a run that stays under way until the gate "go" opens.
  std::future<Expected<Result>> start_waiting_run(Session& session,
                                                  const std::stop_token& stop = {}) {
    auto run = std::async([&session, stop] { return session.run({.code = "wait go"}, {}, stop); });
    EXPECT_TRUE(
        host.eventually([](const FakeState& state) { return state.blocked_at_gates == 1; }));
    return run;
  }

  Scratch scratch;
  FakeHost host;
  std::optional<Runner> runner = fake_runner(host, {}, {.audit_file = scratch.path("audit.log")});
};

TEST_F(Sessions, PythonRunsAsCellsAndOtherLanguagesAsProgramsInOneSandbox) {
  Session session = open({.env = {{"A", "1"}}});
  const Result cell = session.run({.code = "write f kept\nvalue 42", .context = "c"}).value();
  EXPECT_EQ(cell.results.at(0).forms.at("text/plain"), "42");
  EXPECT_EQ(cell.session_alive, true);
  EXPECT_EQ(session.run({.code = "read f\nenv A", .language = "bash"})->stdout_data, "kept1\n");

  const FakeState state = host.state();
  EXPECT_EQ(state.launches.size(), 1);
  EXPECT_EQ(state.runs.at(0).cell.value().context, "c");
  EXPECT_FALSE(state.runs.at(1).cell);
  EXPECT_FALSE(state.runs.at(1).settings.ends_all);
  // The shell script's file has been withdrawn.
  EXPECT_EQ(session.list_files().value().size(), 1);
}

TEST_F(Sessions, ALimitInterruptsTheCodeAndTheSessionLivesOn) {
  Session session = open();
  for (const Request& request :
       {Request{.code = "sleep 60000", .timeout = 50ms}, Request{.code = "spin", .cpu_time = 50ms},
        Request{.code = "spin", .language = "bash", .cpu_time = 50ms}}) {
    const Result result = session.run(request).value();
    EXPECT_EQ(result.status, Status::timeout);
    EXPECT_EQ(result.session_alive, true);
  }
  EXPECT_EQ(session.run({.code = "flood"})->status, Status::output_limit);
  EXPECT_EQ(session.run({.code = "out a"})->stdout_data, "a\n");
}

TEST_F(Sessions, ASecondRunIsRefusedAndAStopRequestInterruptsTheFirst) {
  Session session = open();
  std::stop_source stop;
  auto first = start_waiting_run(session, stop.get_token());
  EXPECT_EQ(error_code(session.run({.code = "out a"})), "session_busy");
  stop.request_stop();
  EXPECT_EQ(error_code(first.get()), "cancelled");
  EXPECT_EQ(session.run({.code = "out a"})->stdout_data, "a\n");
}

TEST_F(Sessions, TheResultSaysWhyARunEndedItsSession) {
  const std::map<std::string, std::string> reasons{{"oom", "ran out of memory"},
                                                   {"end-kernel", "interpreter or its supervisor"},
                                                   {"die", "interpreter or its supervisor"},
                                                   {"hang", "did not stop"}};
  for (const auto& [code, reason] : reasons) {
    Session session = open();
    const Millis timeout = code == "hang" ? 20ms : 5s;
    const Result result = session.run({.code = code, .timeout = timeout}).value();
    EXPECT_EQ(result.session_alive, false) << code;
    EXPECT_THAT(result.warnings.back(), HasSubstr(reason));
    EXPECT_THAT(reason_for_end(session), HasSubstr(reason));
  }
}

TEST_F(Sessions, ACancelledCellIsCancelledEvenIfItsKernelDies) {
  Session session = open();
  std::stop_source stop;
  const auto cancel = [&](Stream /*stream*/, std::string_view /*bytes*/) { stop.request_stop(); };
  const auto result =
      session.run({.code = "out a\nawait-signal\nend-kernel"}, cancel, stop.get_token());
  EXPECT_EQ(error_code(result), "cancelled");
  EXPECT_FALSE(session.alive());
}

TEST_F(Sessions, CloseEndsARunThatWouldNotStop) {
  Session session = open();
  const auto close = [&](Stream /*stream*/, std::string_view /*bytes*/) { session.close(); };
  EXPECT_EQ(error_code(session.run({.code = "out a\nhang"}, close)), "session_ended");
  EXPECT_THAT(reason_for_end(session), HasSubstr("closed"));
}

TEST_F(Sessions, EndWhenTheyAreIdleOldOrDead) {
  Session idle = open({.idle_timeout = 1ms});
  EXPECT_THAT(reason_for_end(idle), HasSubstr("idle"));
  Session old = open({.max_age = 1ms});
  EXPECT_THAT(reason_for_end(old), HasSubstr("maximum age"));
  Session dead = open();
  host.kill(host.state().launches.back().sandbox_id);
  EXPECT_THAT(reason_for_end(dead), HasSubstr("died"));
}

TEST_F(Sessions, EndWithTheirRunner) {
  Session session = open();
  runner.reset();
  EXPECT_THAT(host.state().live_sandboxes, IsEmpty());
  EXPECT_THAT(reason_for_end(session), HasSubstr("runner is gone"));
}

TEST_F(Sessions, AForgottenContextIsDroppedByTheNextCellThatStarts) {
  Session session = open();
  ASSERT_TRUE(session.run({.code = "out a", .context = "c"}));
  session.forget("c");
  ASSERT_TRUE(session.make_folder("taken"));
  EXPECT_EQ(error_code(session.run({.code = "out a", .files = {{"taken", ""}}})),
            "request_too_large");
  ASSERT_TRUE(session.run({.code = "out a"}));
  EXPECT_THAT(host.state().runs.back().cell.value().dropped_contexts, ElementsAre("c"));
}

TEST_F(Sessions, FileCallsAreAnsweredAndAudited) {
  Session session = open();
  ASSERT_TRUE(session.put_file({"in/a", "bytes"}));
  ASSERT_TRUE(session.move_file("in/a", "in/b"));
  EXPECT_EQ(session.get_file("in/b").value(), "bytes");
  EXPECT_EQ(session.list_files("in").value().at(0).path, "in/b");
  ASSERT_TRUE(session.remove_file("in"));
  EXPECT_EQ(error_code(session.get_file("in/b")), "file_not_found");
  EXPECT_EQ(error_code(session.put_file({"/etc/a", std::string(mib, 'x')})), "file_refused");
  EXPECT_EQ(error_code(session.put_file({"../a", ""})), "invalid_request");
  EXPECT_TRUE(session.alive());

  std::vector<std::string> actions;
  const std::string log = contents(scratch.path("audit.log"));
  for (const std::string_view line : split(trim(log), '\n')) {
    const Json record = parse_json(line).value();
    if (record.at("event") == "file") actions.push_back(record.at("action"));
  }
  EXPECT_THAT(actions, ElementsAre("put", "move", "get", "remove", "put"));
}

TEST_F(Sessions, AFileCallWaitsForTheRunAndCanBeCancelled) {
  Session session = open();
  auto run = start_waiting_run(session);
  std::stop_source stop;
  auto cancelled = std::async([&] { return session.put_file({"a", ""}, stop.get_token()); });
  auto patient = std::async([&] { return session.put_file({"b", ""}); });
  EXPECT_EQ(patient.wait_for(50ms), std::future_status::timeout);
  stop.request_stop();
  EXPECT_EQ(error_code(cancelled.get()), "cancelled");
  host.open_gate("go");
  EXPECT_TRUE(run.get());
  EXPECT_TRUE(patient.get());
}

TEST_F(Sessions, ASlowRemovalDelaysNoCallOnTheSession) {
  Session session = open();
  host.change([](FakeState& state) { state.closed_gates = {"removal"}; });
  session.close();
  ASSERT_TRUE(host.eventually([](const FakeState& state) { return state.blocked_at_gates == 1; }));
  auto checked = std::async([&] { return session.check({}); });
  EXPECT_EQ(checked.wait_for(5s), std::future_status::ready);
  host.open_gate("removal");
  EXPECT_EQ(error_code(checked.get()), "session_ended");
}

TEST(BackgroundMeter, CountsOnlyWhatNoCallCouldHaveUsed) {
  Limits limits;
  limits.nano_cpus = nano_per_cpu;
  BackgroundMeter meter(limits);
  const Deadline start;
  meter.add({start, 5s, 0s});
  meter.add({start + 2s, 7s, 1s});
  EXPECT_EQ(meter.total_millis(), 0);
  meter.add({start + 4s, 8s, 1s});
  EXPECT_NEAR(meter.total_millis(), 960, 0.01);
}

}  // namespace
}  // namespace mayfly
