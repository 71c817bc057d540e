// MCP's tool run_code over both transports, with a fake backend.

#include <fcntl.h>

#include "compat/mcp/over_stdio.hpp"
#include "service_support.hpp"

namespace mayfly {
namespace {

Json request(const std::string& method, const Json& params = Json::object(), int id = 1) {
  return {{"jsonrpc", "2.0"}, {"id", id}, {"method", method}, {"params", params}};
}

Json tool_call(const Json& arguments, int id = 1) {
  return request("tools/call", {{"name", "run_code"}, {"arguments", arguments}}, id);
}

HttpRequest from_client(const std::string& client, const Json& message) {
  return {.method = "POST",
          .path = "/mcp",
          .body = dump(message),
          .headers = {{"Mcp-Session-Id", client}}};
}

Json summary_of(const HttpReply& reply) { return reply.json()["result"]["structuredContent"]; }

TEST(Mcp, DescribesThePolicyToTheModel) {
  TestServer server({.policy = policy_of("limits: {timeout: 3s, output: 2KiB}\nscan: reject\n"
                                         "network: {allow: ['a.test']}")});
  Json tool = server.post("/mcp", request("tools/list")).json()["result"]["tools"][0];
  for (const char* words : {"may take 3s", "print 2KiB", "HTTP to a.test", "is refused"})
    EXPECT_THAT(text_of(tool["description"]), HasSubstr(words));
  EXPECT_EQ(tool["annotations"]["openWorldHint"], true);
}

TEST(Mcp, ReturnsOutputImagesAndRefusalsAsResults) {
  TestServer server;
  Json result = server.post("/mcp", tool_call({{"code", "out hi\ndisplay image/png x\nexit 1"}}))
                    .json()["result"];
  EXPECT_EQ(result["structuredContent"]["stdout"], "hi\n");
  EXPECT_EQ(result["content"][1]["mimeType"], "image/png");
  EXPECT_EQ(result["isError"], true);
  result = server.post("/mcp", tool_call({{"code", 1}})).json()["result"];
  EXPECT_EQ(result["content"][0]["text"], "code must be a string");
}

TEST(Mcp, KeepsSessionNamesApartByClientAndByKey) {
  TestServer server;
  const auto sandbox_of = [&](const std::string& client, const std::string& key) {
    HttpRequest call = from_client(client, tool_call({{"code", ""}, {"session", "main"}}));
    call.key = key;
    EXPECT_EQ(summary_of(server.call(call))["session"], "main");
    return server.last_run().sandbox_id;
  };
  const std::string first = sandbox_of("a", "ann");
  const std::string second = sandbox_of("b", "ann");
  EXPECT_NE(second, first);
  EXPECT_NE(sandbox_of("a", "bob"), first);
  EXPECT_EQ(sandbox_of("a", "ann"), first);

  server.call({.method = "DELETE", .path = "/mcp", .headers = {{"Mcp-Session-Id", "a"}}});
  EXPECT_NE(sandbox_of("a", "ann"), first);
  EXPECT_EQ(sandbox_of("b", "ann"), second);
}

TEST(Mcp, EndsASessionWhenAsked) {
  TestServer server;
  const Json call = tool_call({{"code", "value 1"}, {"session", "new"}, {"end_session", true}});
  const Json summary = summary_of(server.post("/mcp", call));
  EXPECT_EQ(summary["result"], "1");
  EXPECT_FALSE(summary.contains("session"));
  EXPECT_TRUE(server.metric_becomes("mayfly_sessions", 0));
}

TEST(Mcp, OnlyItsOwnClientCancelsARequest) {
  TestServer server;
  const Json cancel{
      {"jsonrpc", "2.0"}, {"method", "notifications/cancelled"}, {"params", {{"requestId", 7}}}};
  const Fd kept = server.send(from_client("a", tool_call({{"code", "wait go\nout 1"}}, 7)));
  const Fd cancelled = server.send(from_client("b", tool_call({{"code", "wait never"}}, 7)));
  ASSERT_TRUE(server.metric_becomes("mayfly_running", 2));
  EXPECT_EQ(server.call(from_client("b", cancel)).status, 202);
  EXPECT_EQ(TestServer::receive(cancelled).body, "");
  server.host.open_gate("go");
  EXPECT_EQ(summary_of(TestServer::receive(kept))["stdout"], "1\n");
}

TEST(Mcp, ChargesEachCallOfABatch) {
  TestServer server({.service = {.user_rate = service::parse_rate("1/h")}});
  const Json call = tool_call({{"code", ""}});
  Json replies = server.post("/mcp", Json::array({call, call, call})).json();
  EXPECT_EQ(replies[0]["result"]["isError"], false);
  EXPECT_EQ(replies[2]["result"]["isError"], true);
  EXPECT_EQ(server.metric("mayfly_errors_total{code=\"rate_limited\"}"), 2);
}

// Serves the input to its end, and returns the replies.
std::string serve_stdio(TestService& test, const std::string& input) {
  const std::string replies = test.folder.write("output", "");
  const Fd in(open(test.folder.write("input", input).c_str(), O_RDONLY | O_CLOEXEC));
  const Fd out(open(replies.c_str(), O_WRONLY | O_CLOEXEC));
  compat::mcp::serve_stdio(test.service, {.name = "local"}, {in.get(), out.get()}, {});
  return contents(replies);
}

TEST(McpOnStdio, AnswersEachLine) {
  TestService test;
  const std::string replies = serve_stdio(test, "\xff\r\n\n" + dump(request("ping", {}, 2)));
  EXPECT_THAT(replies, testing::StartsWith(R"({"error":{"code":-32700,)"));
  EXPECT_THAT(replies, testing::EndsWith("\n{\"id\":2,\"jsonrpc\":\"2.0\",\"result\":{}}\n"));
  EXPECT_THAT(serve_stdio(test, dump(tool_call({{"code", "out hi"}}))),
              HasSubstr(R"("stdout":"hi\n")"));
}

TEST(McpOnStdio, AnswersWithAnErrorAtTheThreadLimitAndGoesOn) {
  TestService test;
  const ThreadLimit limit;
  const std::string replies =
      serve_stdio(test, dump(tool_call({{"code", ""}})) + "\n" + dump(request("ping", {}, 2)));
  EXPECT_THAT(replies, HasSubstr("cannot start a thread"));
  EXPECT_THAT(replies, HasSubstr(R"({"id":2,)"));
}

}  // namespace
}  // namespace mayfly
