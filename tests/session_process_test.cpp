// A session's processes, on the fake backend. It obeys each word of a command as a line of script.

#include <csignal>
#include <future>

#include "runner/process_checks.hpp"
#include "runner/session_parts.hpp"
#include "service_support.hpp"

namespace mayfly {
namespace {

class SessionWithProcesses : public testing::Test {
 protected:
  void open(const std::string& policy = "", const SessionOptions& options = {}) {
    runner = fake_runner(host, policy_of(policy), {.audit_file = scratch.path("audit.log")});
    session = runner->open_session(options).value();
  }
  int start(const ProcessRequest& request) { return session->start_process(request).value().id; }
  ProcessInfo wait(int id) { return session->wait_for_process(id).value(); }
  std::string output_of(int id) {
    std::string all;
    const auto add = [&](Stream stream, std::string_view bytes) {
      all.append(stream == Stream::out ? "1:" : "2:").append(bytes);
    };
    EXPECT_TRUE(session->wait_for_process(id, add));
    return all;
  }

  Scratch scratch;
  FakeHost host;
  std::optional<Runner> runner;
  std::optional<Session> session;
};

TEST_F(SessionWithProcesses, RunBesideEachOtherAndBesideARun) {
  open();
  auto run = std::async([&] { return session->run({.code = "wait go"}); });
  ASSERT_TRUE(host.eventually([](const FakeState& state) { return state.blocked_at_gates == 1; }));
  const int waiting = start({.command = {"wait go", "exit 3"}});
  EXPECT_EQ(output_of(start({.command = {"out a", "err b", "out c"}})), "1:a\n2:b\n1:c\n");
  EXPECT_EQ(session->get_process(waiting)->status, std::nullopt);
  host.open_gate("go");
  EXPECT_EQ(wait(waiting).exit_code, 3);
  EXPECT_EQ(run.get()->status, Status::ok);
  EXPECT_EQ(session->list_processes()->size(), 2);
}

TEST_F(SessionWithProcesses, OutputCanBeReadAgainFromAnyOffset) {
  open();
  const int id = start({.command = {"cat"}, .open_stdin = true});
  EXPECT_EQ(session->read_output(id, 0, 0ms)->bytes, "");
  ASSERT_TRUE(session->write_stdin(id, "abc"));
  EXPECT_EQ(session->read_output(id, 0, 10s)->bytes, "abc");
  EXPECT_EQ(session->read_output(id, 1, 0ms)->bytes, "bc");
  EXPECT_EQ(error_code(session->read_output(id, 4, 0ms)), "invalid_request");
  ASSERT_TRUE(session->close_stdin(id));
  EXPECT_EQ(session->read_output(id, 3, 10s)->ended.value().status, Status::ok);
  EXPECT_EQ(error_code(session->write_stdin(id, "d")), "stdin_closed");
}

TEST_F(SessionWithProcesses, ASignalATimeoutAndTheOutputLimitEachEndOnlyTheirProcess) {
  open("limits: {output: 100KiB}");
  const int signalled = start({.command = {"wait never"}});
  const int flooding = start({.command = {"flood"}});
  EXPECT_EQ(wait(start({.command = {"wait never"}, .timeout = 10ms})).status, Status::timeout);
  EXPECT_EQ(wait(flooding).status, Status::output_limit);
  EXPECT_EQ(wait(flooding).output_size, 100 * kib);
  EXPECT_EQ(error_code(session->signal_process(signalled, 0)), "invalid_request");
  ASSERT_TRUE(session->signal_process(signalled, SIGTERM));
  EXPECT_EQ(wait(signalled).signal, SIGTERM);
  EXPECT_TRUE(session->alive());
}

TEST_F(SessionWithProcesses, OnlySoManyRunAndOnlyTheLatestToEndAreKept) {
  open();
  const int lasting = start({.command = {"wait never"}});
  for (std::size_t count = 0; count < max_ended_processes + 1; ++count) {
    wait(start({.command = {"exit 0"}}));
  }
  for (std::size_t count = 1; count < max_running_processes; ++count) {
    start({.command = {"wait never"}});
  }
  EXPECT_EQ(error_code(session->start_process({.command = {"exit 0"}})), "too_many_processes");
  EXPECT_EQ(session->list_processes()->size(), max_running_processes + max_ended_processes);
  EXPECT_THAT(problem(session->get_process(lasting + 1)), HasSubstr("no longer kept"));

  ASSERT_TRUE(session->signal_process(lasting, SIGKILL));
  wait(lasting);
  start({.command = {"exit 0"}});
  EXPECT_EQ(session->get_process(lasting)->signal, SIGKILL);
}

TEST_F(SessionWithProcesses, EndedOnesGiveWayWhenTheOutputFillsTheSessionsRoom) {
  open("limits: {output: 7MiB}");
  const int first = start({.command = {"flood"}});
  wait(first);
  const int second = start({.command = {"flood"}});
  wait(second);
  EXPECT_EQ(wait(start({.command = {"flood"}})).output_size, 7 * mib);
  EXPECT_EQ(error_code(session->get_process(first)), "process_not_found");
  EXPECT_TRUE(session->get_process(second));
}

TEST_F(SessionWithProcesses, AllEndWithTheSessionAndTheirResultsAreLoggedBeforeItsEnd) {
  open();
  const int id = start({.command = {"out last words", "hang"}});
  ASSERT_EQ(session->read_output(id, 0, 10s)->bytes, "last words\n");
  session->close();
  EXPECT_THAT(wait(id).warnings, testing::Contains(HasSubstr("it was closed")));
  EXPECT_EQ(error_code(session->start_process({.command = {"exit 0"}})), "session_ended");
  EXPECT_EQ(error_code(session->list_processes()), "session_ended");
  ASSERT_TRUE(host.eventually([](const FakeState& state) { return state.live_sandboxes.empty(); }));
  const std::string log = contents(scratch.path("audit.log"));
  EXPECT_LT(log.find(R"("event":"result")"), log.find(R"("event":"session_end")"));
}

TEST_F(SessionWithProcesses, ALostSandboxEndsThemAndARestartKeepsWhatAFinishedOneWrote) {
  open("", {.restart = true});
  wait(start({.command = {"write f kept"}}));
  const int bystander = start({.command = {"wait never"}});
  EXPECT_EQ(wait(start({.command = {"sleep 50", "oom"}})).status, Status::memory_limit);
  EXPECT_NE(wait(bystander).status, Status::ok);
  EXPECT_EQ(output_of(start({.command = {"read f"}})), "1:kept");
}

TEST_F(SessionWithProcesses, AReaderKeepsTheSessionAwakeAndAProcessAloneDoesNot) {
  open("", {.idle_timeout = 300ms});
  const int id = start({.command = {"wait never"}});
  EXPECT_EQ(session->read_output(id, 0, 800ms)->ended, std::nullopt);
  EXPECT_TRUE(becomes_true([&] { return !session->alive(); }));
  EXPECT_THAT(problem(session->get_process(id)), HasSubstr("idle"));
}

TEST_F(SessionWithProcesses, AWriteThatNobodyReadsCanBeStopped) {
  open();
  const int id = start({.command = {"wait never"}, .open_stdin = true});
  std::stop_source stop;
  auto write =
      std::async([&] { return session->write_stdin(id, std::string(mib, 'x'), stop.get_token()); });
  EXPECT_EQ(write.wait_for(50ms), std::future_status::timeout);
  stop.request_stop();
  EXPECT_EQ(error_code(write.get()), "cancelled");
}

TEST_F(SessionWithProcesses, AWriteThatNobodyReadsSaysHowFarItCame) {
  open("limits: {timeout: 200ms}");
  const int id = start({.command = {"wait go", "cat"}, .open_stdin = true});
  EXPECT_THAT(problem(session->write_stdin(id, std::string(mib, 'x'))),
              HasSubstr("262144 of the 1048576 bytes were written"));
  ASSERT_TRUE(session->close_stdin(id));
  host.open_gate("go");
  EXPECT_EQ(wait(id).output_size, 262144);
}

TEST_F(SessionWithProcesses, ARestartKeepsWhatOneWroteWhileAnotherCallHadTheTurn) {
  open("", {.restart = true});
  {
    const auto turn = SessionParts::of(*session).sandbox.take_turn({});
    wait(start({.command = {"write f kept"}}));
  }
  ASSERT_TRUE(session->run({.code = "oom"})->restarted);
  EXPECT_EQ(session->get_file("f").value_or("lost"), "kept");
}

TEST_F(SessionWithProcesses, ThePolicysScanAndVariablesHold) {
  open("scan: reject");
  const auto refusal = [&](const ProcessRequest& request) {
    return problem(session->start_process(request));
  };
  EXPECT_THAT(refusal({.command = {"bash", "-c", "ls"}}), HasSubstr("the scan refuses"));
  EXPECT_THAT(refusal({.command = {"python3", "-c", "eval('1')"}}), HasSubstr("the scan refuses"));
  EXPECT_THAT(refusal({.command = {"./python3", "-c", "id"}}), HasSubstr("the scan refuses"));
  const std::vector<std::string> harmless{"python3", "-c", "1"};
  EXPECT_THAT(refusal({.command = harmless, .env = {{"LD_PRELOAD", "x"}}}), HasSubstr("load code"));
  EXPECT_THAT(refusal({.command = harmless, .env = {{"HOME", "/"}}}), HasSubstr("may not set"));
  EXPECT_EQ(refusal({.command = harmless, .env = {{"LANG", "C.UTF-8"}}}), "no error");
}

class ProcessRoutes : public testing::Test {
 protected:
  static std::string open(const TestServer& server) {
    const std::string id = server.post("/v1/sessions", Json::object()).json()["id"];
    return "/v1/sessions/" + id + "/processes";
  }
  static Json command(const std::string& script) { return {{"command", Json::array({script})}}; }
  static HttpRequest events_of(const std::string& path) {
    return {.path = path, .headers = {{"Accept", "text/event-stream"}}};
  }
};

TEST_F(ProcessRoutes, BelongToTheSessionsKey) {
  TestServer server;
  const std::string processes = open(server);
  ASSERT_EQ(server.post(processes, command("wait never")).status, 201);
  for (const char* key : {"bob", ""}) {
    const int refused = *key != '\0' ? 404 : 401;
    EXPECT_EQ(server.post(processes, command("exit 0"), key).status, refused);
    EXPECT_EQ(server.get(processes, key).status, refused);
    EXPECT_EQ(server.get(processes + "/1", key).status, refused);
    EXPECT_EQ(server.call({.method = "DELETE", .path = processes + "/1", .key = key}).status,
              refused);
    for (const char* action : {"/1/stdin", "/1/signal", "/1/resize"}) {
      EXPECT_EQ(server.post(processes + action, Json::object(), key).status, refused);
    }
  }
  EXPECT_EQ(server.get(processes + "/1").json()["state"], "running");
}

TEST_F(ProcessRoutes, PassTheRates) {
  TestServer server({.service = {.key_rate = service::parse_rate("2/h")}});
  const std::string processes = open(server);
  EXPECT_EQ(server.post(processes, command("wait never")).status, 201);
  EXPECT_EQ(server.post(processes, command("wait never")).status, 429);
  EXPECT_EQ(server.get(processes).status, 200);
  EXPECT_EQ(server.get(processes + "/1").status, 200);
  EXPECT_EQ(server.call(events_of(processes + "/1")).status, 429);
  EXPECT_EQ(server.post(processes + "/1/stdin", Json::object()).status, 429);
  EXPECT_EQ(server.metric("mayfly_processes_total"), 1);
}

TEST_F(ProcessRoutes, HoldNoSlotAndOnlySoManyWait) {
  TestServer server({.service = {.max_running = 1, .max_session_waiters_per_key = 1}});
  const std::string processes = open(server);
  ASSERT_EQ(server.post(processes, command("wait never")).status, 201);
  const Fd follower = server.send(events_of(processes + "/1"));
  ASSERT_TRUE(becomes_true([&] { return server.metric("mayfly_in_flight_bytes") >= 512 * kib; }));
  EXPECT_EQ(server.call(events_of(processes + "/1")).json()["code"], "queue_full");
  EXPECT_EQ(server.post("/v1/runs", {{"code", "out a"}}, "bob").status, 200);

  const Fd hog = server.send({.method = "POST", .path = "/v1/runs", .body = R"({"code":"hang"})"});
  ASSERT_TRUE(server.metric_becomes("mayfly_running", 1));
  EXPECT_EQ(server.call({.method = "DELETE", .path = processes + "/1"}).status, 204);
  EXPECT_THAT(TestServer::receive(follower).body, HasSubstr(R"("signal":9)"));
}

TEST_F(ProcessRoutes, DoNotHoldUpAShutdownForLongerThanARun) {
  TestServer server({.policy = policy_of("limits: {timeout: 100ms}")});
  const std::string processes = open(server);
  ASSERT_EQ(server.post(processes, command("wait never")).status, 201);
  server.service.stop_accepting();
  EXPECT_EQ(server.post(processes, command("exit 0")).status, 503);
  EXPECT_THAT(server.call(events_of(processes + "/1")).body, HasSubstr("shutting_down"));
  // That time has now passed, so a later reader gets none.
  EXPECT_EQ(server.call(events_of(processes + "/1")).status, 503);
  EXPECT_EQ(server.post(processes + "/1/signal", {{"signal", SIGTERM}}).status, 204);
}

TEST_F(ProcessRoutes, ReserveTheMemoryForTheirOutput) {
  TestServer server({.service = {.max_memory = 2 * Policy().memory_bytes() + 15 * mib}});
  const HttpReply refused = server.post(open(server), command("exit 0"));
  EXPECT_EQ(refused.json()["code"], "overloaded");
}

TEST_F(ProcessRoutes, AreInTheAuditLog) {
  TestServer server;
  const std::string processes = open(server);
  ASSERT_EQ(server.post(processes, {{"command", {"out hi", "cat"}}, {"terminal", true}}).status,
            201);
  ASSERT_EQ(server.call({.method = "POST", .path = processes + "/1/stdin", .body = "ls"}).status,
            204);
  ASSERT_EQ(server.call({.method = "DELETE", .path = processes + "/1"}).status, 204);

  Json start = server.audit_events("start").at(0);
  EXPECT_EQ(start["caller"], "ann");
  EXPECT_EQ(start["args"], Json::array({"out hi", "cat"}));
  std::vector<Json> actions = server.audit_events("process");
  ASSERT_EQ(actions.size(), 2);
  EXPECT_EQ(actions[0]["text"], "ls");
  EXPECT_EQ(actions[1]["signal"], SIGKILL);
  EXPECT_EQ(server.audit_events("result").at(0)["id"], start["id"]);
}

TEST_F(ProcessRoutes, NameWhatIsWrongWithARequest) {
  TestServer server;
  const std::string processes = open(server);
  const std::map<std::string, std::string> cases{
      {R"({"command": "ls"})", "must be an array"},
      {R"({"command": []})", "names no program"},
      {R"({"command": ["a"], "cwd": "/"})", "unknown field 'cwd'"},
      {R"({"command": ["a"], "stdin": "text"})", "stdin must be true or false"},
      {R"({"command": ["a"], "directory": "../x"})", "not a plain absolute path"},
      {R"({"command": ["a"], "terminal": {"rows": 0}})", "cannot have 0 rows"},
      {R"({"command": ["a"], "timeout_ms": 0})", "not between 1ms"},
      {R"({"command": ["a\u0000"]})", "NUL byte"}};
  for (const auto& [body, cause] : cases) {
    const HttpReply reply = server.call({.method = "POST", .path = processes, .body = body});
    EXPECT_EQ(reply.status, 400) << body;
    EXPECT_THAT(reply.body, HasSubstr(cause));
  }
  ASSERT_EQ(server.post(processes, command("wait never")).status, 201);
  EXPECT_EQ(server.post(processes + "/1/signal", {{"signal", "SIGNOPE"}}).status, 400);
  EXPECT_EQ(server.post(processes + "/1/resize", {{"rows", 1}, {"columns", 1}}).status, 400);
  EXPECT_EQ(server.post(processes + "/1/stdin", Json::object()).json()["code"], "stdin_closed");
  EXPECT_EQ(server.call(events_of(processes + "/1?offset=1")).status, 400);
  EXPECT_EQ(server.call(events_of(processes + "/1?follow=no")).status, 400);
  for (const char* id : {"/2", "/x", "/99999999999"}) {
    EXPECT_EQ(server.get(processes + id).json()["code"], "process_not_found");
  }
}

}  // namespace
}  // namespace mayfly
