// Pausing, metrics and signed URLs of E2B's sandboxes, over a fake backend.

#include <fmt/format.h>

#include "base/crypto.hpp"
#include "service_support.hpp"

namespace mayfly {
namespace {

// Makes the control calls for one sandbox, and a few calls into it.
class SandboxOwner {
 public:
  explicit SandboxOwner(const TestServer& server, Json fields = Json::object(),
                        std::string key = "ann")
      : server_(server), key_(std::move(key)) {
    fields["templateID"] = "base";
    Json created = server.post("/sandboxes", fields, key_).json();
    id = text_of(created["sandboxID"]);
    token = text_of(created["envdAccessToken"]);
  }

  [[nodiscard]] Fd start(const std::string& action, const Json& body = Json::object()) const {
    return server_.send(
        {.method = "POST", .path = path() + "/" + action, .body = dump(body), .key = key_});
  }
  HttpReply post(const std::string& action, const Json& body = Json::object()) const {
    return TestServer::receive(start(action, body));
  }
  HttpReply get(const std::string& rest = "") const { return server_.get(path() + rest, key_); }
  HttpReply kill() const { return server_.call({.method = "DELETE", .path = path(), .key = key_}); }
  [[nodiscard]] std::string state() const { return text_of(get().json()["state"]); }
  [[nodiscard]] bool becomes_paused() const {
    return becomes_true([this] { return state() == "paused"; });
  }

  [[nodiscard]] Fd start_run(const std::string& code) const {
    return server_.send(inside("POST", "/execute", dump({{"code", code}})));
  }
  std::string run(const std::string& code) const {
    return TestServer::receive(start_run(code)).body;
  }
  HttpReply read(const std::string& file) const {
    return server_.call(inside("GET", "/files?path=" + file, ""));
  }

  // Signs as E2B's clients do.
  [[nodiscard]] std::string signed_url(const std::string& file, const std::string& operation,
                                       std::optional<std::int64_t> expiration = {}) const {
    std::string text = fmt::format("{}:{}::{}", file, operation, token);
    if (expiration) text += fmt::format(":{}", *expiration);
    const std::string hex = sha256(text);
    std::string hash;
    for (std::size_t at = 0; at < hex.size(); at += 2)
      hash += static_cast<char>(std::stoi(hex.substr(at, 2), nullptr, 16));
    std::string url = fmt::format("/files?path={}&signature=v1_", file);
    for (const char letter : to_base64(hash)) {
      if (letter != '=') url += fmt::format("%{:02X}", static_cast<int>(letter));
    }
    if (expiration) url += fmt::format("&signature_expiration={}", *expiration);
    return url;
  }

  std::string id;
  std::string token;

 private:
  [[nodiscard]] std::string path() const { return "/sandboxes/" + id; }
  [[nodiscard]] HttpRequest inside(const std::string& method, const std::string& target,
                                   const std::string& body) const {
    return {.method = method,
            .path = target,
            .body = body,
            .headers = {{"E2b-Sandbox-Id", id}, {"X-Access-Token", token}},
            .key = ""};
  }

  const TestServer& server_;
  const std::string key_;
};

bool has_live_sandboxes(TestServer& server, std::size_t count) {
  return server.host.eventually(
      [count](const FakeState& state) { return state.live_sandboxes.size() == count; });
}

bool has_started_runs(TestServer& server, std::size_t count) {
  return server.host.eventually(
      [count](const FakeState& state) { return state.runs.size() == count; });
}

TEST(E2bPause, KeepsTheFilesAndSettingsAndHoldsNoSandbox) {
  TestServer server({.service = {.max_sessions_per_key = 1}});
  const SandboxOwner sandbox(server, {{"metadata", {{"a", "b"}}}, {"envVars", {{"X", "kept"}}}});
  sandbox.run("write /home/user/a one\nwrite /tmp/b two\nwrite c three");
  ASSERT_EQ(sandbox.post("pause").status, 204);
  EXPECT_TRUE(has_live_sandboxes(server, 0));
  EXPECT_TRUE(server.metric_becomes("mayfly_sessions", 0));
  EXPECT_EQ(server.metric("mayfly_paused "), 1);
  EXPECT_EQ(sandbox.post("pause").status, 409);
  EXPECT_EQ(sandbox.read("a").status, 502);
  EXPECT_EQ(sandbox.post("timeout", {{"timeout", 5}}).status, 404);
  EXPECT_EQ(server.get("/v2/sandboxes").json()[0]["state"], "paused");
  EXPECT_EQ(server.get("/v2/sandboxes?state=running").body, "[]");
  EXPECT_EQ(server.get("/sandboxes").body, "[]");
  EXPECT_EQ(server.post("/sandboxes/" + sandbox.id + "/connect", Json::object(), "bob").status,
            404);

  const HttpReply resumed = sandbox.post("connect");
  EXPECT_EQ(resumed.status, 201);
  EXPECT_EQ(resumed.json()["sandboxID"], sandbox.id);
  EXPECT_EQ(resumed.json()["envdAccessToken"], sandbox.token);
  EXPECT_EQ(sandbox.get().json()["metadata"]["a"], "b");
  EXPECT_EQ(sandbox.read("a").body + sandbox.read("/tmp/b").body, "onetwo");
  EXPECT_EQ(sandbox.read("/workspace/c").body, "three");
  EXPECT_THAT(sandbox.run("env X"), HasSubstr("kept"));
  EXPECT_EQ(server.metric("mayfly_paused"), 0);
  EXPECT_EQ(sandbox.post("resume").status, 409);

  EXPECT_EQ(server.audit_events("session_pause").at(0)["entries"], 3);
  EXPECT_EQ(server.audit_events("session_end").at(0)["reason"], "it was paused");
  EXPECT_EQ(server.audit_events("session_resume").at(0)["paused_session"], sandbox.id);
}

TEST(E2bPause, AFailedResumeKeepsThePausedFiles) {
  TestServer server({.service = {.max_sessions_per_key = 1}});
  const SandboxOwner sandbox(server);
  sandbox.run("write /home/user/a one");
  ASSERT_EQ(sandbox.post("pause").status, 204);
  const SandboxOwner other(server);
  EXPECT_EQ(sandbox.post("connect").status, 429);
  other.kill();
  server.host.change([](FakeState& state) { state.dies_on_upload = true; });
  EXPECT_EQ(sandbox.post("connect").status, 503);
  server.host.change([](FakeState& state) { state.dies_on_upload = false; });
  EXPECT_EQ(sandbox.post("resume").status, 201);
  EXPECT_EQ(sandbox.read("a").body, "one");
}

TEST(E2bPause, AResumeCountsAsARun) {
  TestServer server({.service = {.user_rate = service::parse_rate("1/h")}});
  const SandboxOwner sandbox(server);
  ASSERT_EQ(sandbox.post("pause").status, 204);
  EXPECT_EQ(sandbox.post("connect").status, 429);
  EXPECT_EQ(sandbox.state(), "paused");
}

TEST(E2bPause, IsBoundedForEachKeyAndForAll) {
  TestServer server(
      {.service = {.pause = {.per_key = 2, .key_size = {mib}, .total_size = {1500 * kib}}}});
  const auto filled = [&](std::int64_t size, const std::string& key) {
    SandboxOwner sandbox(server, Json::object(), key);
    sandbox.run(fmt::format("fill /home/user/a {}", size));
    return sandbox;
  };
  const SandboxOwner first = filled(800 * kib, "ann");
  ASSERT_EQ(first.post("pause").status, 204);
  for (const char* key : {"ann", "bob"}) {
    const SandboxOwner refused = filled(800 * kib, key);
    const HttpReply reply = refused.post("pause");
    EXPECT_EQ(reply.status, 400);
    EXPECT_THAT(reply.body, HasSubstr("that is left for paused files"));
    EXPECT_EQ(refused.read("a").body.size(), 800 * kib);
  }
  EXPECT_EQ(filled(1, "ann").post("pause").status, 204);
  const SandboxOwner third = filled(1, "ann");
  EXPECT_THAT(third.post("pause").body, HasSubstr("--max-paused"));
  EXPECT_EQ(first.kill().status, 204);
  EXPECT_EQ(first.get().status, 404);
  EXPECT_EQ(third.post("pause").status, 204);
  EXPECT_EQ(server.audit_events("session_discard").at(0)["reason"], "it was killed");
}

TEST(E2bPause, ChargesTheVariablesOfTheEnvironment) {
  TestServer server({.service = {.pause = {.key_size = {100 * kib}}}});
  const SandboxOwner sandbox(server, {{"envVars", {{"X", std::string(50 * kib, 'x')}}}});
  EXPECT_THAT(sandbox.post("pause").body, HasSubstr("--paused-key-size"));
}

TEST(E2bPause, EndsAtItsMaximumAge) {
  TestServer server({.service = {.pause = {.max_age = 50ms}}});
  const SandboxOwner sandbox(server);
  ASSERT_EQ(sandbox.post("pause").status, 204);
  EXPECT_TRUE(server.metric_becomes("mayfly_paused", 0));
  EXPECT_EQ(sandbox.post("connect").status, 404);
  EXPECT_EQ(server.audit_events("session_discard").at(0)["reason"], "it was paused for 50ms");
}

TEST(E2bPause, WaitsOnlySoLongForARun) {
  TestServer server({.service = {.pause = {.max_wait = 50ms}}});
  const SandboxOwner sandbox(server);
  const Fd run = sandbox.start_run("wait go\nout done");
  ASSERT_TRUE(has_started_runs(server, 1));
  const HttpReply refused = sandbox.post("pause");
  EXPECT_EQ(refused.status, 400);
  EXPECT_THAT(refused.body, HasSubstr("did not end within 50ms"));
  server.host.open_gate("go");
  EXPECT_THAT(TestServer::receive(run).body, HasSubstr("done"));
}

TEST(E2bPause, TwoResumesStartOneSandbox) {
  TestServer server;
  const SandboxOwner sandbox(server);
  ASSERT_EQ(sandbox.post("pause").status, 204);
  server.host.change([](FakeState& state) { state.closed_gates.insert("launch"); });
  const Fd first = sandbox.start("connect");
  ASSERT_TRUE(server.host.eventually([](const auto& state) { return state.blocked_at_gates > 0; }));
  const Fd second = sandbox.start("connect");
  server.host.change([](FakeState& state) { state.closed_gates.clear(); });
  EXPECT_EQ(TestServer::receive(first).status, 201);
  EXPECT_EQ(TestServer::receive(second).status, 200);
  EXPECT_EQ(server.audit_events("session_start").size(), 2);
}

TEST(E2bPause, AKillDuringAPauseOrAResumeLeavesNothing) {
  TestServer server;
  const SandboxOwner resuming(server);
  ASSERT_EQ(resuming.post("pause").status, 204);
  const SandboxOwner pausing(server);
  server.host.change([](FakeState& state) {
    state.time_to_freeze = 300ms;
    state.closed_gates.insert("launch");
  });
  const Fd pause = pausing.start("pause");
  const Fd resume = resuming.start("connect");
  ASSERT_TRUE(server.host.eventually(
      [](const FakeState& state) { return state.freezes == 2 && state.blocked_at_gates > 0; }));
  EXPECT_EQ(pausing.kill().status, 204);
  EXPECT_EQ(resuming.kill().status, 204);
  server.host.change([](FakeState& state) { state.closed_gates.clear(); });
  EXPECT_NE(TestServer::receive(pause).status, 503);
  EXPECT_EQ(TestServer::receive(resume).status, 404);
  EXPECT_TRUE(has_live_sandboxes(server, 0));
  EXPECT_EQ(server.metric("mayfly_paused"), 0);
  EXPECT_EQ(server.get("/v2/sandboxes").body, "[]");
}

TEST(E2bPause, OutlastsATimeoutThatComesWhileItCopies) {
  TestServer server;
  const SandboxOwner sandbox(server);
  server.host.change([](FakeState& state) { state.time_to_freeze = 1500ms; });
  ASSERT_EQ(sandbox.post("timeout", {{"timeout", 1}}).status, 204);
  EXPECT_EQ(sandbox.post("pause").status, 204);
  EXPECT_EQ(sandbox.state(), "paused");
}

TEST(E2bAutoPause, WaitsForTheRunAndResumesOnACallWithTheToken) {
  TestServer server;
  const SandboxOwner sandbox(server, {{"autoPause", true}, {"autoResume", {{"enabled", true}}}});
  const Fd run = sandbox.start_run("wait go\nwrite /home/user/a late");
  ASSERT_TRUE(has_started_runs(server, 1));
  ASSERT_EQ(sandbox.post("timeout", {{"timeout", 0}}).status, 204);
  std::this_thread::sleep_for(400ms);
  EXPECT_EQ(sandbox.state(), "running");
  server.host.open_gate("go");
  ASSERT_TRUE(sandbox.becomes_paused());
  EXPECT_EQ(server.audit_events("session_pause").at(0)["reason"], "timeout");

  const http::Fields only_id{{"E2b-Sandbox-Id", sandbox.id}};
  EXPECT_EQ(server.call({.path = "/health", .headers = only_id, .key = ""}).status, 502);
  EXPECT_EQ(sandbox.read("a").body, "late");
  EXPECT_EQ(sandbox.state(), "running");
  ASSERT_EQ(sandbox.post("pause", {{"memory", false}}).status, 204);
  EXPECT_EQ(sandbox.read("a").status, 502);
}

TEST(E2bAutoPause, ComesBeforeTheSessionsMaximumAge) {
  TestServer server({.service = {.session = {.max_age = 3s}}});
  const SandboxOwner sandbox(server, {{"autoPause", true}, {"timeout", 1000}});
  EXPECT_TRUE(sandbox.becomes_paused());
}

TEST(E2bAutoPause, ThatIsRefusedLeavesTheSandboxRunningAndSaysWhy) {
  TestServer server({.service = {.pause = {.per_key = 0}}});
  const SandboxOwner sandbox(server, {{"autoPause", true}, {"timeout", 0}});
  ASSERT_TRUE(becomes_true([&] { return !server.audit_events("refused").empty(); }));
  EXPECT_THAT(dump(server.audit_events("refused").at(0)), HasSubstr(sandbox.id));
  EXPECT_THAT(text_of(sandbox.get().json()["metadata"]["mayfly.pauseError"]),
              HasSubstr("--max-paused"));
  EXPECT_THAT(sandbox.run("out alive"), HasSubstr("alive"));
}

TEST(E2bSandbox, ShowsTheSameTimesAtEachRead) {
  TestServer server;
  const SandboxOwner sandbox(server);
  const std::string first = sandbox.get().body;
  EXPECT_EQ(sandbox.post("connect", {{"timeout", 10}}).status, 200);
  for (int read = 0; read < 50; ++read) ASSERT_EQ(sandbox.get().body, first);
}

TEST(E2bSandbox, RefusesWhatItLacksInE2bsOwnShape) {
  TestServer server;
  const SandboxOwner sandbox(server);
  const http::Fields port{{"E2b-Sandbox-Id", sandbox.id}, {"E2b-Sandbox-Port", "8000"}};
  for (const HttpReply& reply :
       {sandbox.post("snapshots"), sandbox.post("fork"), server.get("/snapshots"),
        server.post("/v3/templates", Json::object()), server.post("/volumes", Json::object()),
        server.call({.path = "/index.html", .headers = port, .key = ""})}) {
    EXPECT_EQ(reply.json()["code"], 501);
    EXPECT_THAT(text_of(reply.json()["message"]), HasSubstr("does not support"));
  }
}

TEST(E2bMetrics, AreSampledDuringARunAndOutliveAPause) {
  TestServer server;
  const SandboxOwner sandbox(server);
  const Fd run = sandbox.start_run("fill /home/user/a 5000\nwait go");
  ASSERT_TRUE(becomes_true([&] { return sandbox.get("/metrics").body != "[]"; }));
  server.host.open_gate("go");
  ASSERT_EQ(sandbox.post("pause").status, 204);
  Json sample = sandbox.get("/metrics").json().at(0);
  EXPECT_EQ(sample["memUsed"], 20 * mib);
  EXPECT_EQ(sample["memCache"], 10 * mib);
  EXPECT_GE(sample["diskUsed"], 5000);
  const std::int64_t time = sample["timestampUnix"];
  EXPECT_EQ(sandbox.get(fmt::format("/metrics?start={0}&end={0}", time)).json().size(), 1);
  EXPECT_EQ(sandbox.get(fmt::format("/metrics?end={}", time - 1)).body, "[]");
  EXPECT_EQ(sandbox.get(fmt::format("/metrics?start={}", time + 60)).body, "[]");
  EXPECT_EQ(sandbox.get("/metrics?start=yesterday").status, 400);
  EXPECT_EQ(server.get("/sandboxes/" + sandbox.id + "/metrics", "bob").status, 404);
}

HttpReply post_form(const TestServer& server, const std::string& url,
                    const std::vector<std::string>& names) {
  std::string body;
  for (const std::string& name : names) {
    body += "--bb\r\nContent-Disposition: form-data; name=\"file\"; filename=\"" + name;
    body += "\"\r\n\r\nnew\r\n";
  }
  return server.call({.method = "POST",
                      .path = url,
                      .body = body + "--bb--\r\n",
                      .headers = {{"Content-Type", "multipart/form-data; boundary=bb"}},
                      .key = ""});
}

TEST(E2bSignedUrl, OpensOneOperationOnOnePathOfOneSandbox) {
  TestServer server;
  const SandboxOwner other(server);
  const SandboxOwner sandbox(server);
  const std::string download = sandbox.signed_url("a", "read");
  const std::string upload = sandbox.signed_url("a", "write", unix_seconds() + 60);
  EXPECT_EQ(post_form(server, upload, {"ignored"}).status, 200);
  EXPECT_EQ(server.get(download, "").body, "new");
  EXPECT_EQ(other.read("a").status, 404);

  const std::string signature = download.substr(download.find("&signature"));
  EXPECT_EQ(server.get(upload, "").status, 401);
  EXPECT_EQ(post_form(server, download, {"a"}).status, 401);
  EXPECT_EQ(server.get("/files?path=b" + signature, "").status, 401);
  EXPECT_EQ(server.get("/contexts?path=a" + signature, "").status, 401);
  EXPECT_EQ(server.get(download + "&signature_expiration=9999999999", "").status, 401);
  EXPECT_EQ(server.get("/files?path=a&signature=", "").status, 401);
  EXPECT_EQ(server.get("/files?path=a", "").status, 401);
  std::ignore = post_form(server, upload, {"b", "c"});
  EXPECT_EQ(sandbox.read("b").status, 404);
  EXPECT_EQ(server.get(sandbox.signed_url("a", "read", unix_seconds() - 5), "").json(),
            (Json{{"code", 401}, {"message", "signature is already expired"}}));

  const std::string log = contents(server.folder.path("audit.log"));
  EXPECT_THAT(log, testing::Not(HasSubstr("v1_")));
  EXPECT_THAT(log, testing::Not(HasSubstr(sandbox.token)));
}

TEST(E2bSignedUrl, ForOneOperationCannotBeReadAsAnother) {
  TestServer server;
  const SandboxOwner sandbox(server);
  sandbox.run("write /home/user/secret hidden");
  const std::string upload = sandbox.signed_url("secret:read:x", "write");
  const std::string signature = upload.substr(upload.find("&signature"));
  const HttpReply reply =
      server.call({.path = "/files?path=secret&username=x:write:" + signature,
                   .headers = {{"Authorization", "Basic " + to_base64("user:")}},
                   .key = ""});
  EXPECT_EQ(reply.status, 401);
}

TEST(E2bSignedUrl, IsChargedToItsKeyAndEndsWithIt) {
  TestServer server({.service = {.user_rate = service::parse_rate("1/h")}});
  const SandboxOwner sandbox(server);
  const std::string url = sandbox.signed_url("a", "read");
  EXPECT_EQ(server.get(url, "").status, 404);
  EXPECT_EQ(sandbox.read("a").status, 429);
  ASSERT_TRUE(service::revoke_key(server.folder.path("keys.json"), "ann"));
  EXPECT_EQ(server.get(url, "").status, 401);
}

}  // namespace
}  // namespace mayfly
