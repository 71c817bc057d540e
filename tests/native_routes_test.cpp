// mayfly's own HTTP API, over a fake backend.

#include "service_support.hpp"

namespace mayfly {
namespace {

using testing::StartsWith;

HttpRequest run_request(const std::string& code) {
  return {.method = "POST", .path = "/v1/runs", .body = dump({{"code", code}})};
}

std::string open_session(const TestServer& server) {
  return "/v1/sessions/" + text_of(server.post("/v1/sessions", Json::object()).json()["id"]);
}

TEST(NativeRoutes, ListOnlyTheCallersOpenSessionsWithTheNewestFirst) {
  TestServer server;
  const std::string oldest = open_session(server);
  const Json options{{"language", "js"}, {"end_user", "eve"}, {"restart", true}};
  const Json newest = server.post("/v1/sessions", options).json()["id"];
  server.call({.method = "DELETE", .path = open_session(server)});

  Json listed = server.get("/v1/sessions").json()["sessions"];
  ASSERT_EQ(listed.size(), 2);
  EXPECT_EQ(listed[0]["id"], newest);
  EXPECT_EQ(listed[0]["policy"], "default");
  EXPECT_EQ(listed[0]["language"], "javascript");
  EXPECT_EQ(listed[0]["end_user"], "eve");
  EXPECT_EQ(listed[0]["restart"], true);
  EXPECT_EQ("/v1/sessions/" + text_of(listed[1]["id"]), oldest);
  EXPECT_EQ(listed[1]["restart"], false);
  EXPECT_EQ(server.get("/v1/sessions", "bob").json()["sessions"], Json::array());
  EXPECT_EQ(server.get("/v1/sessions", "").status, 401);
}

TEST(NativeRoutes, RunCodeWithinTheRequestsLimits) {
  TestServer server;
  Json result = server.post("/v1/runs", {{"code", "cat\nexit 3"}, {"stdin", "hi"}}).json();
  EXPECT_EQ(result["stdout"], "hi");
  EXPECT_EQ(result["exit_code"], 3);
  result = server.post("/v1/runs", {{"code", "peak 9000000"}, {"memory_bytes", 5000000}}).json();
  EXPECT_EQ(result["status"], "memory_limit");
}

TEST(NativeRoutes, StreamOutputAndThenTheResult) {
  TestServer server;
  HttpRequest request = run_request("out a");
  request.headers["Accept"] = "text/event-stream";
  EXPECT_THAT(server.call(request).body,
              StartsWith("event: stdout\ndata: {\"text\":\"a\\n\"}\n\nevent: result\ndata: {"));
}

TEST(NativeRoutes, SendALargeReplyWhole) {
  TestServer server;
  Json result = server.call(run_request("fill a 300000")).json();
  EXPECT_EQ(from_base64(text_of(result["files"][0]["content_base64"])).value().size(), 300000);
}

TEST(NativeRoutes, NeedAKeyExceptForPublicPages) {
  TestServer server;
  for (const char* path : {"/v1/policies", "/metrics", "/absent"})
    EXPECT_EQ(server.get(path, "").status, 401) << path;
  for (const char* path : {"/", "/healthz", "/readyz", "/openapi.json"})
    EXPECT_EQ(server.get(path, "").status, 200) << path;
  EXPECT_EQ(server.get("/v1/policies").json()["policies"][0]["name"], "default");
  EXPECT_EQ(server.get("/absent").status, 404);
  EXPECT_THAT(server.get("/v1/runs").head, HasSubstr("Allow: POST"));
}

TEST(NativeRoutes, RefuseBadRequestsWithTheirCause) {
  TestServer server;
  const auto refusal = [&](const std::string& body, const http::Fields& headers = {}) {
    const HttpRequest request{
        .method = "POST", .path = "/v1/runs", .body = body, .headers = headers};
    return text_of(server.call(request).json()["code"]);
  };
  EXPECT_EQ(refusal("{"), "invalid_json");
  EXPECT_EQ(refusal("{\"code\": \"\xff\"}"), "invalid_json");
  EXPECT_EQ(refusal(R"({"code": 1})"), "invalid_request");
  EXPECT_EQ(refusal("{}", {{"Content-Type", "text/plain"}}), "unsupported_media_type");
  EXPECT_EQ(refusal("{}", {{"Origin", "http://elsewhere.test"}}), "forbidden");
  EXPECT_EQ(refusal("{}", {{"Content-Length", "99999999"}}), "request_too_large");
  EXPECT_THAT(server.host.state().runs, ElementsAre());
}

TEST(NativeRoutes, SayWhenToRetryAfterTheRate) {
  TestServer server({.service = {.user_rate = service::parse_rate("1/h")}});
  EXPECT_EQ(server.call(run_request("")).status, 200);
  const HttpReply refused = server.call(run_request(""));
  EXPECT_EQ(refused.status, 429);
  EXPECT_THAT(refused.head, testing::ContainsRegex("Retry-After: 3[56][0-9][0-9]"));
}

TEST(NativeRoutes, KeepASessionsFilesForItsKey) {
  TestServer server;
  const std::string session = open_session(server);
  const std::string file = session + "/files/in/a";
  EXPECT_EQ(server.call({.method = "PUT", .path = file, .body = "bytes"}).status, 204);
  EXPECT_EQ(server.post(session + "/runs", {{"code", "read in/a"}}).json()["stdout"], "bytes");
  EXPECT_EQ(server.get(file).body, "bytes");
  EXPECT_EQ(server.get(file, "bob").status, 404);
  EXPECT_THAT(server.get(session + "/files").body,
              HasSubstr(R"({"path":"in/a","size":5,"type":"file"})"));
  EXPECT_EQ(server.get(session + "/files/../a").status, 400);
  EXPECT_EQ(server.call({.method = "DELETE", .path = file}).status, 204);
  EXPECT_EQ(server.get(file).json()["code"], "file_not_found");
  EXPECT_EQ(server.call({.method = "DELETE", .path = session}).status, 204);
  EXPECT_EQ(server.get(file).json()["code"], "session_ended");
}

TEST(NativeRoutes, CancelARunWhoseCallerHangsUp) {
  TestServer server;
  Fd connection = server.send(run_request("wait never"));
  EXPECT_TRUE(server.metric_becomes("mayfly_running", 1));
  connection.reset();
  EXPECT_TRUE(server.metric_becomes("mayfly_errors_total{code=\"cancelled\"", 1));
}

TEST(NativeRoutes, FinishWhatWasAcceptedWhileDraining) {
  TestServer server;
  const Fd accepted = server.send(run_request("wait go\nout done"));
  EXPECT_TRUE(server.metric_becomes("mayfly_running", 1));
  server.service.stop_accepting();
  EXPECT_EQ(server.call(run_request("")).json()["code"], "shutting_down");
  EXPECT_EQ(server.get("/readyz").status, 503);
  server.host.open_gate("go");
  EXPECT_EQ(TestServer::receive(accepted).json()["stdout"], "done\n");
}

TEST(HttpServer, CutsAnUploadThatStallsHoweverMuchHasCome) {
  TestServerOptions options;
  options.limits.read_timeout = 300ms;
  options.limits.upload_stall = 0ms;
  TestServer server(options);
  // Four mebibytes would earn a minute.
  const Fd stalled = server.send({.method = "POST",
                                  .path = "/v1/runs",
                                  .body = std::string(4 * mib, ' '),
                                  .headers = {{"Content-Length", std::to_string(5 * mib)}}});
  ASSERT_TRUE(server.metric_becomes("mayfly_errors_total{code=\"request_timeout\"", 1));
  EXPECT_EQ(TestServer::receive(stalled).status, 408);
  EXPECT_TRUE(server.metric_becomes("mayfly_in_flight_bytes", 0));
}

TEST(HttpServer, CutsAReplyThatIsNotRead) {
  TestServerOptions options;
  options.limits.write_timeout = 300ms;
  TestServer server(options);
  const std::string session = open_session(server);
  // The file is larger than the sockets' buffers, and would earn four minutes.
  const std::string file = session + "/files/a";
  const std::string content(15 * mib, 'x');
  ASSERT_EQ(server.call({.method = "PUT", .path = file, .body = content}).status, 204);
  const Fd unread = server.send({.path = file});
  EXPECT_TRUE(becomes_true([&] { return server.audit_events("file").size() == 2; }));
  ASSERT_TRUE(server.metric_becomes("mayfly_in_flight_bytes", 0));
  EXPECT_LT(TestServer::receive(unread).body.size(), content.size());
}

}  // namespace
}  // namespace mayfly
