// E2B's API, over a fake backend.

#include "compat/e2b/connect.hpp"
#include "service_support.hpp"

namespace mayfly {
namespace {

namespace connect = compat::e2b::connect;
using testing::Not;

// Makes the calls that E2B's clients make to one sandbox.
class SandboxClient {
 public:
  explicit SandboxClient(const TestServer& server, const Json& metadata = Json::object())
      : server_(server) {
    Json created =
        server.post("/sandboxes", {{"templateID", "base"}, {"metadata", metadata}}).json();
    id = text_of(created["sandboxID"]);
    token = text_of(created["envdAccessToken"]);
  }

  [[nodiscard]] Fd send(const std::string& method, const std::string& path, const std::string& body,
                        const std::string& type = "application/json") const {
    const http::Fields headers{
        {"E2b-Sandbox-Id", id}, {"X-Access-Token", token}, {"Content-Type", type}};
    return server_.send(
        {.method = method, .path = path, .body = body, .headers = headers, .key = ""});
  }
  HttpReply get(const std::string& path) const {
    return TestServer::receive(send("GET", path, ""));
  }
  HttpReply post(const std::string& path, const Json& body) const {
    return TestServer::receive(send("POST", path, dump(body)));
  }
  HttpReply upload(const std::map<std::string, std::string>& files) const {
    std::string body;
    for (const auto& [name, content] : files) {
      body += "--bb\r\nContent-Disposition: form-data; name=\"file\"; filename=\"" + name;
      body += "\"\r\n\r\n" + content + "\r\n";
    }
    const std::string type = "multipart/form-data; boundary=bb";
    return TestServer::receive(send("POST", "/files", body + "--bb--\r\n", type));
  }
  [[nodiscard]] Fd start_command(const std::string& script) const {
    const Json process{{"cmd", "/bin/bash"}, {"args", Json::array({"-l", "-c", script})}};
    return send("POST", "/process.Process/Start", connect::frame({{"process", process}}),
                connect::stream_type);
  }

  // Gives the list of commands, once that many run.
  Json wait_for_commands(std::size_t count) const {
    Json listed;
    EXPECT_TRUE(becomes_true([&] {
      listed = post("/process.Process/List", Json::object()).json()["processes"];
      return listed.size() == count;
    }));
    return listed;
  }

  std::string id;
  std::string token;

 private:
  const TestServer& server_;
};

TEST(E2b, RunsCodeAsEvents) {
  TestServer server;
  const SandboxClient sandbox(server);
  const std::string events = sandbox.post("/execute", {{"code", "out hi\nvalue 2"}}).body;
  EXPECT_THAT(events, testing::StartsWith(R"({"execution_count":1,)"));
  EXPECT_THAT(events, HasSubstr(R"({"text":"hi\n",)"));
  EXPECT_THAT(events, HasSubstr(R"({"is_main_result":true,"text":"2","type":"result"})"));
  EXPECT_THAT(events, Not(HasSubstr("error")));
  EXPECT_THAT(sandbox.post("/execute", {{"code", "raise KeyError x"}}).body,
              HasSubstr(R"({"name":"KeyError",)"));
}

TEST(E2b, KeepsContextsWithTheirOwnFolder) {
  TestServer server;
  const SandboxClient sandbox(server);
  const std::string context = sandbox.post("/contexts", {{"cwd", "/tmp"}}).json()["id"];
  ASSERT_EQ(sandbox.post("/execute", {{"code", ""}, {"context_id", context}}).status, 200);
  EXPECT_EQ(server.last_run().cell.value().directory, "/tmp");
  EXPECT_EQ(TestServer::receive(sandbox.send("DELETE", "/contexts/" + context, "")).status, 200);
  EXPECT_EQ(sandbox.post("/execute", {{"code", ""}, {"context_id", context}}).status, 404);
  EXPECT_EQ(sandbox.get("/contexts").json().size(), 2);
}

TEST(E2b, ListsContextsInTheOrderOfTheirCreation) {
  TestServer server;
  const SandboxClient sandbox(server);
  std::vector<std::string> made{"default", "default-javascript"};
  for (const char* language : {"bash", "ts", "python", "js", "bash", "python"}) {
    made.push_back(sandbox.post("/contexts", {{"language", language}}).json()["id"]);
  }
  const Json contexts = sandbox.get("/contexts").json();
  std::vector<std::string> listed;
  for (const Json& context : contexts) listed.push_back(context["id"]);
  EXPECT_EQ(listed, made);
  EXPECT_EQ(contexts[3]["language"], "typescript");
  EXPECT_THAT(sandbox.post("/contexts", {{"language", "r"}}).body, HasSubstr("no language 'r'"));
}

TEST(E2b, BoundsTheNumberOfContexts) {
  TestServer server;
  const SandboxClient sandbox(server);
  for (int count = 2; count < 64; ++count) {
    ASSERT_EQ(sandbox.post("/contexts", Json::object()).status, 200);
  }
  EXPECT_THAT(sandbox.post("/contexts", Json::object()).body, HasSubstr("its 64 contexts"));
  EXPECT_THAT(sandbox.post("/execute", {{"code", ""}, {"language", "bash"}}).body,
              HasSubstr("its 64 contexts"));
}

TEST(E2b, ScansTypeScript) {
  TestServer server({.policy = policy_of("scan: reject")});
  const SandboxClient sandbox(server);
  for (const char* code : {"const x: any = require('child_process')", "require!('child_process')",
                           "require<any>('child_process')"}) {
    EXPECT_THAT(sandbox.post("/execute", {{"code", code}, {"language", "ts"}}).body,
                HasSubstr("PolicyError"));
  }
  EXPECT_THAT(server.host.state().runs, testing::IsEmpty());
}

TEST(E2b, MovesFilesInAndOut) {
  TestServer server;
  const SandboxClient sandbox(server);
  const std::string large = std::string(20'000, 'x') + "\r\n--";
  EXPECT_EQ(sandbox.upload({{"a%22", large}, {"empty", ""}, {"/tmp/c", "c"}}).json().size(), 3);
  EXPECT_EQ(sandbox.get("/files?path=~/a%22").body, large);
  const std::string call = "/filesystem.Filesystem/";
  Json moved = sandbox.post(call + "Move", {{"source", "/tmp/c"}, {"destination", "c"}}).json();
  EXPECT_EQ(moved["entry"]["path"], "/home/user/c");
  EXPECT_THAT(text_of(moved["entry"]["permissions"]), testing::StartsWith("-rw-"));
  EXPECT_EQ(sandbox.post(call + "Remove", {{"path", "empty"}}).body, "{}");
  EXPECT_EQ(sandbox.post(call + "ListDir", {{"path", "~"}}).json()["entries"].size(), 2);
  EXPECT_EQ(sandbox.post(call + "Stat", {{"path", "empty"}}).json()["code"], "not_found");
}

TEST(E2b, ListsDepthFirst) {
  TestServer server;
  const SandboxClient sandbox(server);
  ASSERT_EQ(sandbox.upload({{"a/z", ""}, {"a.txt", ""}, {"b", ""}}).status, 200);
  const Json listing = sandbox.post("/filesystem.Filesystem/ListDir", {{"depth", 2}}).json();
  std::vector<std::string> names;
  for (const Json& entry : listing["entries"]) names.push_back(entry["name"]);
  EXPECT_THAT(names, testing::ElementsAre("a", "z", "a.txt", "b"));
}

TEST(E2b, ASessionHasOnlySoManyWatchers) {
  TestServer server;
  const SandboxClient sandbox(server);
  const std::string call = "/filesystem.Filesystem/";
  Json last;
  for (int count = 0; count < 32; ++count)
    last = sandbox.post(call + "CreateWatcher", {{"path", "~"}}).json();
  EXPECT_THAT(sandbox.post(call + "CreateWatcher", {{"path", "~"}}).body, HasSubstr("32 watchers"));
  EXPECT_EQ(server.audit_events("file").size(), 32);
  EXPECT_EQ(sandbox.post(call + "GetWatcherEvents", last).body, R"({"events":[]})");
  EXPECT_EQ(SandboxClient(server).post(call + "GetWatcherEvents", last).status, 404);
  EXPECT_EQ(sandbox.post(call + "RemoveWatcher", last).status, 200);
  EXPECT_EQ(sandbox.post(call + "GetWatcherEvents", last).status, 404);
  EXPECT_EQ(sandbox.post(call + "CreateWatcher", {{"path", "~"}}).status, 200);
}

TEST(E2b, AStreamingWatcherHoldsOnlyAPlaceForAWaitingCall) {
  TestServer server({.service = {.max_running = 1, .max_session_waiters_per_key = 1}});
  const SandboxClient sandbox(server);
  const auto watch = [&] {
    return sandbox.send("POST", "/filesystem.Filesystem/WatchDir", connect::frame({{"path", "~"}}),
                        connect::stream_type);
  };
  const Fd stream = watch();
  ASSERT_TRUE(becomes_true([&] { return server.audit_events("file").size() == 1; }));
  ASSERT_TRUE(server.metric_becomes("mayfly_running", 0));
  EXPECT_EQ(sandbox.upload({{"a", "1"}}).status, 200);
  EXPECT_THAT(TestServer::receive(watch()).body, HasSubstr("1 calls that wait"));
  server.service.stop_accepting();
  EXPECT_THAT(TestServer::receive(stream).body, HasSubstr("shutting down"));
}

TEST(E2b, EveryFileCallPassesTheRate) {
  TestServer server({.service = {.user_rate = service::parse_rate("1/h")}});
  const SandboxClient sandbox(server);
  EXPECT_EQ(sandbox.upload({{"a", "1"}}).status, 200);
  EXPECT_EQ(sandbox.upload({{"a", "1"}}).status, 429);
  EXPECT_EQ(sandbox.get("/files?path=a").status, 429);
  EXPECT_EQ(sandbox.post("/filesystem.Filesystem/Stat", {{"path", "a"}}).status, 429);
  for (const std::string call : {"CreateWatcher", "GetWatcherEvents", "RemoveWatcher"}) {
    EXPECT_EQ(sandbox.post("/filesystem.Filesystem/" + call, {{"watcherId", "w"}}).status, 429);
  }
}

TEST(E2b, RunsListsAndKillsCommands) {
  TestServer server;
  const SandboxClient sandbox(server);
  const std::string frames = TestServer::receive(sandbox.start_command("out hi\nexit 3")).body;
  EXPECT_THAT(frames, HasSubstr(to_base64("hi\n")));
  EXPECT_THAT(frames, HasSubstr(R"("exitCode":3,"exited":true)"));

  const Fd endless = sandbox.start_command("wait never");
  Json listed = sandbox.wait_for_commands(1);
  const Json kill{{"signal", "SIGNAL_SIGKILL"}, {"process", {{"pid", listed[0]["pid"]}}}};
  EXPECT_EQ(sandbox.post("/process.Process/SendSignal", kill).status, 200);
  EXPECT_THAT(TestServer::receive(endless).body, HasSubstr("signal: killed"));
  EXPECT_EQ(sandbox.post("/process.Process/SendSignal", kill).status, 404);
}

TEST(E2b, ACommandOutlivesItsClientAndTakesInputFromAnother) {
  TestServer server;
  const SandboxClient sandbox(server);
  Fd first = sandbox.start_command("cat\nexit 4");
  const Json selector{{"pid", sandbox.wait_for_commands(1)[0]["pid"]}};
  first.reset();
  const auto send_input = [&](const std::string& text) {
    const Json input{{"process", selector}, {"input", {{"stdin", to_base64(text)}}}};
    return sandbox.post("/process.Process/SendInput", input).status;
  };
  EXPECT_EQ(send_input("late"), 200);
  EXPECT_EQ(sandbox.post("/process.Process/CloseStdin", {{"process", selector}}).status, 200);
  sandbox.wait_for_commands(0);
  EXPECT_EQ(send_input("too late"), 404);

  const std::string frames =
      TestServer::receive(sandbox.send("POST", "/process.Process/Connect",
                                       connect::frame({{"process", selector}}),
                                       connect::stream_type))
          .body;
  EXPECT_THAT(frames, HasSubstr(R"("exitCode":4)"));
  EXPECT_THAT(frames, Not(HasSubstr(to_base64("late"))));
}

TEST(E2b, ACommandsStreamSaysThatItsSandboxWasKilled) {
  TestServer server;
  const SandboxClient sandbox(server);
  const Fd endless = sandbox.start_command("wait never");
  sandbox.wait_for_commands(1);
  EXPECT_EQ(server.call({.method = "DELETE", .path = "/sandboxes/" + sandbox.id}).status, 204);
  EXPECT_THAT(TestServer::receive(endless).body,
              HasSubstr(R"("unavailable","message":"the sandbox was killed)"));
}

TEST(E2b, ATokenOpensOneSandboxForAsLongAsItAndItsKeyLast) {
  TestServer server;
  SandboxClient first(server);
  const SandboxClient second(server);
  EXPECT_EQ(first.get("/health").status, 204);
  EXPECT_EQ(server.get("/sandboxes/" + first.id, "bob").status, 404);
  first.token = second.token;
  EXPECT_EQ(first.get("/health").status, 401);
  EXPECT_EQ(server.post("/sandboxes/" + first.id + "/timeout", {{"timeout", 0}}).status, 204);
  EXPECT_EQ(first.get("/health").status, 502);
  ASSERT_TRUE(service::revoke_key(server.folder.path("keys.json"), "ann"));
  EXPECT_EQ(second.get("/health").status, 401);
}

TEST(E2b, ListsOnlyItsOwnSessionsByPageAndMetadata) {
  TestServer server;
  const SandboxClient older(server, {{"a b", "1&2"}});
  const SandboxClient newer(server);
  const std::string native = server.post("/v1/sessions", Json::object()).json()["id"];
  EXPECT_EQ(server.get("/sandboxes/" + native).status, 404);
  EXPECT_EQ(server.get("/sandboxes").json().size(), 2);
  EXPECT_EQ(server.get("/sandboxes", "bob").body, "[]");

  const HttpReply page = server.get("/v2/sandboxes?limit=1");
  EXPECT_EQ(page.json()[0]["sandboxID"], newer.id);
  const std::string header = "X-Next-Token: ";
  const auto next = std::stoll(page.head.substr(page.head.find(header) + header.size()));
  EXPECT_EQ(server.get("/v2/sandboxes?nextToken=" + std::to_string(next)).json()[0]["sandboxID"],
            older.id);
  Json filtered = server.get("/sandboxes?metadata=a%252520b%3D1%2525262").json();
  ASSERT_EQ(filtered.size(), 1);
  EXPECT_EQ(filtered[0]["sandboxID"], older.id);
}

}  // namespace
}  // namespace mayfly
