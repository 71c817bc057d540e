// MCP's tools and resources over both transports, with a fake backend.

#include <fcntl.h>

#include "base/crypto.hpp"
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

Json call_tool(const TestServer& server, const std::string& name, const Json& arguments) {
  const Json call = request("tools/call", {{"name", name}, {"arguments", arguments}});
  return server.post("/mcp", call).json()["result"];
}

Json text_file(const std::string& path, const std::string& text) {
  return {{"path", path}, {"content", text}};
}

Json binary_file(const std::string& path, const std::string& bytes) {
  return {{"path", path}, {"content_base64", to_base64(bytes)}};
}

// Puts a file into the session "main".
void put_file(const TestServer& server, const Json& file) {
  const Json arguments{{"code", ""}, {"session", "main"}, {"files", Json::array({file})}};
  ASSERT_EQ(call_tool(server, "run_code", arguments)["isError"], false);
}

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

TEST(Mcp, GivesTheModelTheSourceOfMarkdown) {
  TestServer server;
  Json result = call_tool(server, "run_code", {{"code", "display text/markdown *hi*"}});
  EXPECT_EQ(result["structuredContent"]["result"], "*hi*");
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

TEST(Mcp, PutsFilesIntoARunAndIntoASession) {
  TestServer server;
  const Json files = Json::array({text_file("in/a", "é"), binary_file("b", "bytes")});
  Json result = call_tool(server, "run_code", {{"code", "read in/a\nread b"}, {"files", files}});
  EXPECT_EQ(result["structuredContent"]["stdout"], "ébytes");

  put_file(server, text_file("kept", "still here"));
  EXPECT_EQ(server.host.state().runs.size(), 1);
  result = call_tool(server, "run_code", {{"code", "read kept"}, {"session", "main"}});
  EXPECT_EQ(result["structuredContent"]["stdout"], "still here");
}

TEST(Mcp, SaysWhatIsWrongWithAGivenFileAndOpensNoSession) {
  TestServer server;
  const Json good = text_file("a", "");
  const std::vector<std::pair<Json, std::string>> cases{
      {good, "files must be an array of at most 100"},
      {Json(101, good), "files must be an array of at most 100"},
      {Json::array({good, "a"}), "files[1] is not an object"},
      {Json::array({{{"content", ""}}}), "files[0].path is required"},
      {Json::array({{{"path", "a"}}}), "content or content_base64 must be given"},
      {Json::array({{{"path", "a"}, {"content", ""}, {"content_base64", ""}}}), "and not both"},
      {Json::array({{{"path", "a"}, {"content_base64", "?"}}}), "content_base64 must be base64"},
      {Json::array({text_file("../a", "")}), "'../a' is not inside the workspace"},
      {Json::array({text_file("/tmp/a", "")}), "'/tmp/a' is not inside the workspace"},
  };
  for (const auto& [files, words] : cases) {
    Json result = call_tool(server, "run_code", {{"code", ""}, {"session", "s"}, {"files", files}});
    EXPECT_THAT(text_of(result["content"][0]["text"]), HasSubstr(words));
    EXPECT_EQ(result["isError"], true);
  }
  EXPECT_EQ(server.metric("mayfly_sessions"), 0);
}

TEST(Mcp, ReturnsWrittenFilesWhileTheyFitAModelsContext) {
  TestServer server;
  const char* code = "write a.csv 1,2\nfill b 30000\nfill c 30000\nwrite d+é x";
  Json result = call_tool(server, "run_code", {{"code", code}, {"session", "my/own"}});
  const Json first{
      {"uri", "mayfly://sessions/my%2Fown/a.csv"}, {"mimeType", "text/csv"}, {"text", "1,2"}};
  ASSERT_EQ(result["content"].size(), 4);
  EXPECT_EQ(result["content"][1], Json({{"type", "resource"}, {"resource", first}}));
  EXPECT_EQ(result["content"][3]["resource"]["uri"], "mayfly://sessions/my%2Fown/d%2B%C3%A9");
  Json summary = result["structuredContent"];
  EXPECT_EQ(summary["files"].size(), 4);
  const Json left_out{{"path", "c"},
                      {"size", 30000},
                      {"reason", "no_room"},
                      {"uri", "mayfly://sessions/my%2Fown/c"}};
  EXPECT_EQ(summary["files_left_out"], Json::array({left_out}));
  EXPECT_EQ(summary["notes"][0], "1 file is left out; to get one, call read_file");
}

TEST(Mcp, BoundsTheNumberOfFilesInAResult) {
  TestServer server;
  std::string code;
  for (int number = 0; number < 150; ++number) code += "write " + std::to_string(number) + " x\n";
  Json result = call_tool(server, "run_code", {{"code", code}});
  EXPECT_EQ(result["content"].size(), 1 + 16);
  Json summary = result["structuredContent"];
  EXPECT_EQ(summary["files_left_out"].size(), 100);
  EXPECT_FALSE(summary["files_left_out"][0].contains("uri"));
  EXPECT_EQ(summary["notes"][0],
            "134 files are left out; to get one, write it in a session and call read_file");
}

// Reads a file of the session "main" to its end, and returns the resource of each part.
std::vector<Json> read_in_parts(const TestServer& server, const std::string& path) {
  std::vector<Json> parts;
  for (Json offset = 0; !offset.is_null();) {
    Json result =
        call_tool(server, "read_file", {{"session", "main"}, {"path", path}, {"offset", offset}});
    parts.push_back(result["content"][1]["resource"]);
    offset = parse_json(text_of(result["content"][0]["text"])).value()["next_offset"];
  }
  return parts;
}

TEST(Mcp, ReadsATextInPartsOfWholeCharacters) {
  TestServer server;
  std::string text;
  while (text.size() < 40 * kib) text += "€";
  put_file(server, text_file("a", text));
  std::vector<Json> parts = read_in_parts(server, "a");
  ASSERT_EQ(parts.size(), 2);
  EXPECT_EQ(text_of(parts[0]["text"]).size(), 32 * kib - 2);
  EXPECT_EQ(text_of(parts[0]["text"]) + text_of(parts[1]["text"]), text);
}

TEST(Mcp, ReadsOtherBytesAsBase64AndAnImageWhole) {
  TestServer server;
  const std::string bytes(30 * kib, '\xff');
  put_file(server, binary_file("a", bytes));
  std::vector<Json> parts = read_in_parts(server, "a");
  ASSERT_EQ(parts.size(), 2);
  EXPECT_EQ(text_of(parts[0]["blob"]).size(), 32 * kib);
  EXPECT_EQ(text_of(parts[0]["blob"]) + text_of(parts[1]["blob"]), to_base64(bytes));

  const std::string jpeg = "\xff\xd8" + bytes;
  put_file(server, binary_file("b", jpeg));
  EXPECT_EQ(call_tool(server, "read_file", {{"session", "main"}, {"path", "b"}})["content"][1],
            Json({{"type", "image"}, {"mimeType", "image/jpeg"}, {"data", to_base64(jpeg)}}));
}

TEST(Mcp, SaysWhyAFileCannotBeRead) {
  TestServer server;
  put_file(server, text_file("a", "abc"));
  const std::vector<std::pair<Json, std::string>> cases{
      {{{"session", "other"}}, "the session 'other' has ended"},
      {{{"path", "absent"}}, "absent"},
      {{{"path", "/etc/passwd"}}, "not inside the workspace"},
      {{{"offset", 4}}, "Give an offset of at most 3."},
      {{{"offset", -1}}, "offset must be a whole number"},
      {{{"offset", 0.5}}, "offset must be a whole number"},
  };
  for (const auto& [change, words] : cases) {
    Json arguments{{"session", "main"}, {"path", "a"}};
    arguments.update(change);
    Json result = call_tool(server, "read_file", arguments);
    EXPECT_THAT(text_of(result["content"][0]["text"]), HasSubstr(words));
    EXPECT_EQ(result["isError"], true);
  }
}

TEST(Mcp, OnlyItsOwnClientReadsAWholeFileAsAResource) {
  TestServer server;
  const std::string text(100 * kib, 'x');
  put_file(server, text_file("a b/c+é", text));
  const Json read = request("resources/read", {{"uri", "mayfly://sessions/main/a%20b/c+%C3%A9"}});
  EXPECT_EQ(server.post("/mcp", read).json()["result"]["contents"][0]["text"], text);
  EXPECT_EQ(server.post("/mcp", read, "bob").json()["error"]["code"], -32002);
  EXPECT_EQ(server.call(from_client("another", read)).json()["error"]["code"], -32002);
  for (const char* uri :
       {"mayfly://sessions/main", "mayfly://sessions/main/%2", "mayfly://runs/1/a",
        "mayfly://sessions/main/%2E%2E/a", "mayfly://sessions/main/absent"}) {
    Json reply = server.post("/mcp", request("resources/read", {{"uri", uri}})).json();
    EXPECT_EQ(reply["error"]["code"], -32002) << uri;
  }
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
  EXPECT_EQ(server.metric("mayfly_errors_total{code=\"rate_limited\""), 2);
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

TEST(McpOnStdio, ReadsAResourceOnAThreadOfItsOwn) {
  TestService test;
  const ThreadLimit limit;
  EXPECT_THAT(
      serve_stdio(test, dump(request("resources/read", {{"uri", "mayfly://sessions/a/b"}}))),
      HasSubstr("cannot start a thread"));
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
