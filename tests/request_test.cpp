#include "request/limits.hpp"
#include "request/result_json.hpp"
#include "request/source.hpp"
#include "support.hpp"

namespace mayfly {
namespace {

using namespace std::literals;

std::string refusal(const std::string& json) {
  const Policy policy = policy_of("env: {FIXED: x}\nscan: reject\nfilesystem: {workspace: 8k}");
  return problem(parse_request(json).and_then(
      [&](const Request& request) { return check_request(request, spec_of(policy)); }));
}

TEST(Request, ReadsEveryField) {
  const Request request =
      parse_request(R"({"code": "c", "language": "js", "stdin": "i", "args": ["a"],
      "env": {"A": "b"}, "files": [{"path": "b", "content_base64": "AAE="}], "timeout_ms": 20,
      "policy": null, "end_user": "u"})")
          .value();
  EXPECT_EQ(request.code + request.language + request.stdin_data + request.args.at(0) +
                request.env.at("A") + request.end_user,
            "cjsiabu");
  EXPECT_EQ(request.files.at(0).content, "\0\1"s);
  EXPECT_EQ(request.timeout, 20ms);
}

TEST(Request, NamesWhatIsWrong) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"("caller": "admin")", "unknown field 'caller'"},
      {R"("code": "twice")", "repeated"},
      {R"("timeout_ms": -1)", "timeout_ms"},
      {R"("timeout_ms": 1.9)", "timeout_ms"},
      {R"("timeout_ms": 4294967297)", "timeout_ms"},
      {R"("timeout_ms": 10001)", "policy's 10s"},
      {R"("args": [1])", "args[0] must be a string"},
      {R"("args": ["\u0000"])", "NUL"},
      {R"("env": {"FIXED": "y"})", "may not set FIXED"},
      {R"("env": {"HOME": "/"})", "may not set HOME"},
      {R"("env": {"LD_PRELOAD": "x"})", "load code"},
      {R"("env": {"A=B": ""})", "variable's name"},
      {R"("policy": "../x.yaml")", "names the policy"},
      {R"("files": [{"path": "../x", "content": ""}])", "../x"},
      {R"("files": [{"path": "/x", "content": ""}])", "'/x'"},
      {R"("files": [{"path": "main.py", "content": ""}])", "taken by the code"},
      {R"("files": [{"path": "main.py/a", "content": ""}])", "both a file and a folder"},
      {R"("files": [{"path": "a"}])", "exactly one"},
      {R"("files": [{"path": "a", "content_base64": "A=A="}])", "not base64"},
      {R"("files": [{"path": "a", "content": "1"}, {"path": "b", "content": "2"}])", "do not fit"},
      {R"("args": )" + std::string(100'000, '['), "nested"},
  };
  for (const auto& [field, words] : cases)
    EXPECT_THAT(refusal(R"({"code": "x", )" + field + "}"), HasSubstr(words));
  EXPECT_THAT(refusal("{}"), HasSubstr("no code"));
  EXPECT_THAT(refusal("{\"code\": \"\"}\0junk"s), HasSubstr("NUL"));
  EXPECT_EQ(refusal(R"({"code": "", "language": "C++"})"), "no error");
}

TEST(Source, UnwrapsOnlyOneWholeFence) {
  EXPECT_EQ(source_text("\n```python\r\nx = 1\r\n```\r\n"), "x = 1\n");
  EXPECT_EQ(source_text("  ```\n  if x:\n    y\n  ```"), "if x:\n  y\n");
  EXPECT_EQ(source_text("```py\ns = '''\n```sh\nls\n```\n'''\n```"),
            "s = '''\n```sh\nls\n```\n'''\n");
  for (const char* kept :
       {"```\na\n```\ntext\n```\nb\n```", "```\nunclosed", "```", "x\n```\ny\n```"}) {
    EXPECT_EQ(source_text(kept), kept);
  }
}

TEST(Result, KeepsBytesThatAreNotText) {
  Result result;
  result.stdout_data = "a\xFF";
  result.stderr_data = "é";
  const Json json = parse_json(to_json(result)).value();
  EXPECT_EQ(json["stdout"], "a\uFFFD");
  EXPECT_EQ(json["stdout_base64"], "Yf8=");
  EXPECT_FALSE(json.contains("stderr_base64"));
}

}  // namespace
}  // namespace mayfly
