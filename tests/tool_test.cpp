// Tools in the library and over HTTP, on the fake backend.

#include <atomic>

#include "service_support.hpp"
#include "wire/frames.hpp"

namespace mayfly {
namespace {

using namespace std::string_literals;
using ToolFunction = decltype(Tool::function);

class Tools : public testing::Test {
 protected:
  // Runs a script with the one tool "f". The script prints each answer that it gets.
  std::string answers(const std::string& script, ToolFunction function, Millis timeout = 2min) {
    const Request request{
        .code = script, .timeout = timeout, .tools = {{"f", "d", std::move(function)}}};
    return runner.run(request).value().stdout_data;
  }

  static Expected<std::string> echo(const ToolCall& call) { return call.arguments; }

  const std::string call_f = "tool {\"name\": \"f\", \"arguments\": {\"secret\": 1}}\n";
  Scratch scratch;
  FakeHost host;
  // A sanitized build needs more than the default timeout for the largest of these runs.
  const Policy policy = Policy::parse("{version: 1, limits: {timeout: 2m}}", "slow").value();
  Runner runner = fake_runner(host, policy, {.audit_file = scratch.path("audit.log")});
};

TEST_F(Tools, GetTheArgumentsAndGiveTheResultWhichTheLogOnlyHashes) {
  std::vector<ToolCall> calls;
  const auto remember = [&](const ToolCall& call) -> Expected<std::string> {
    calls.push_back(call);
    return "[\"hunter2\", 123456789012345678901234567890]";
  };
  const std::string answer = "{\"result\":[\"hunter2\",123456789012345678901234567890]}\n";
  EXPECT_EQ(answers(call_f + "tool\n" + call_f, remember),
            answer + "{\"result\":{\"f\":\"d\"}}\n" + answer);
  ASSERT_EQ(calls.size(), 2);
  EXPECT_EQ(calls[1].call, 2);
  EXPECT_EQ(calls[1].arguments, "{\"secret\":1}");
  const std::string log = contents(scratch.path("audit.log"));
  EXPECT_THAT(log, HasSubstr(sha256("[\"hunter2\",123456789012345678901234567890]")));
  EXPECT_THAT(log, HasSubstr(R"("call":2,"id":")" + calls[0].run + R"(","name":"f")"));
}

TEST_F(Tools, ALineThatIsLostWithholdsTheResultEvenIfTheLogWorksAgain) {
  const std::string log = scratch.path("audit.log");
  const auto break_log = [&](const ToolCall& /*call*/) -> Expected<std::string> {
    std::filesystem::remove(log);
    std::filesystem::create_directory(log);
    return "1";
  };
  // The guest prints the tool's error, which comes after the failed write.
  const auto mend_log = [&](Stream /*stream*/, std::string_view /*text*/) {
    if (std::filesystem::is_directory(log)) std::filesystem::remove(log);
  };
  const auto result = runner.run({.code = call_f, .tools = {{"f", "d", break_log}}}, mend_log);
  EXPECT_EQ(error_code(result), "audit_failed");
  EXPECT_THAT(contents(log), HasSubstr(R"("event":"error")"));
}

TEST_F(Tools, ThatFailGiveTheGuestAnError) {
  const auto returning = [](const Expected<std::string>& result) {
    return [result](const ToolCall& /*call*/) { return result; };
  };
  const auto throwing = [](const ToolCall& /*call*/) -> Expected<std::string> {
    throw std::runtime_error("thrown");
  };
  EXPECT_EQ(answers(call_f, throwing), "{\"error\":\"the tool 'f' failed: thrown\"}\n");
  EXPECT_THAT(answers(call_f, returning(fail("x", "said no", ""))), HasSubstr("failed: said no"));
  EXPECT_THAT(answers(call_f, returning("plain text")), HasSubstr("is not valid JSON"));
  EXPECT_THAT(answers(call_f, returning(dump(std::string(mib, 'x')))), HasSubstr("than 1MiB"));
}

TEST_F(Tools, ThatHangAreToldToStopAndTheGuestGoesOnInTime) {
  std::atomic<bool> has_returned = false;
  const auto hang = [&](const ToolCall& call) -> Expected<std::string> {
    sleep_for(1h, call.stop);
    std::this_thread::sleep_for(50ms);
    has_returned = true;
    return "1";
  };
  EXPECT_EQ(answers(call_f + "out on", hang, 800ms),
            "{\"error\":\"the tool 'f' did not answer within the run's time\"}\non\n");
  EXPECT_TRUE(has_returned);
}

TEST_F(Tools, AreNotCalledForAForgedRequest) {
  const auto never = [](const ToolCall& /*call*/) -> Expected<std::string> {
    ADD_FAILURE() << "the tool was called";
    return "1";
  };
  EXPECT_THAT(answers(R"(tool {"name": "g", "arguments": {}})", never), HasSubstr("no tool 'g'"));
  EXPECT_THAT(answers(R"(tool {"name": "f", "arguments": 1})", never), HasSubstr("an object"));
  EXPECT_THAT(answers("tool [[", never), HasSubstr("not valid JSON"));
  // This call's size is far past the limit, so all that follows it is ignored.
  const std::string forged = "frame " + std::to_string(static_cast<int>(wire::Type::tool_calls)) +
                             " 0100000000000000ffffffffffffff7f\n";
  EXPECT_EQ(answers(forged + call_f, never, 100ms), "");
}

TEST_F(Tools, AreBoundedInNumberAndInBytes) {
  std::string script;
  for (int call = 0; call < 1002; ++call) script += call_f;
  const std::string refusal =
      "{\"error\":\"a run may make at most 1000 tool calls\",\"is_final\":true}\n";
  EXPECT_THAT(answers(script, echo), testing::EndsWith("1}}\n" + refusal + refusal));

  // The descriptions count too, and asking for them is no call.
  Request request{.code = "", .tools = {}};
  for (int tool = 0; tool < 128; ++tool) {
    request.tools.push_back({"f" + std::to_string(tool), std::string(4096, 'd'), echo});
  }
  for (int question = 0; question < 128; ++question) request.code += "quiet-tool\n";
  request.code += "tool";
  EXPECT_THAT(runner.run(request)->stdout_data, HasSubstr("may have 64MiB in all"));
}

TEST_F(Tools, AreCheckedWithTheRequest) {
  const auto refusal = [&](std::vector<Tool> tools, const std::string& language = "") {
    return problem(runner.check({.code = "", .language = language, .tools = std::move(tools)}));
  };
  for (const std::string& name : {""s, "a-b"s, "_a"s, "1a"s, std::string(65, 'a')}) {
    EXPECT_THAT(refusal({{name, "", echo}}), HasSubstr("is not a function's name"));
  }
  EXPECT_THAT(refusal({{"a", "", echo}, {"a", "", echo}}), HasSubstr("offered twice"));
  EXPECT_THAT(refusal({{"a", std::string(4097, 'd'), echo}}), HasSubstr("longer than 4096"));
  EXPECT_THAT(refusal(std::vector<Tool>(129)), HasSubstr("more than 128"));
  EXPECT_THAT(refusal({{"a"}}), HasSubstr("nothing here can answer"));
  EXPECT_THAT(refusal({{"a", "", echo}}, "bash"), HasSubstr("cannot call tools"));
  const GradeRequest grade{.solution = {.code = "", .tools = {{"a", "", echo}}}, .cases = {{}}};
  EXPECT_THAT(problem(runner.grade(grade)), HasSubstr("cannot call tools"));
}

TEST(ToolRoutes, NeedAnEventStreamAndAWellFormedAnswer) {
  TestServer server;
  const Json request{{"code", ""}, {"tools", Json::array({{{"name", "f"}}})}};
  EXPECT_THAT(server.post("/v1/runs", request).body, HasSubstr("Accept: text/event-stream"));
  const auto status = [&](const std::string& body) {
    return server.call({.method = "POST", .path = "/v1/runs/a/tool-results", .body = body}).status;
  };
  for (const char* body :
       {"[]", R"({"call": 1})", R"({"call": "1", "result": 1})", R"({"call": 1.5, "result": 1})",
        R"({"call": 1, "error": 1})", R"({"call": 1, "result": 1, "error": ""})",
        R"({"call": 1, "result": 1, "extra": 1})"}) {
    EXPECT_EQ(status(body), 400) << body;
  }
  EXPECT_EQ(status(R"({"call": 1.0, "result": null})"), 404);
}

}  // namespace
}  // namespace mayfly
