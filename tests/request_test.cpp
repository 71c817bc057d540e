#include "request/cpu_time.hpp"
#include "request/limits.hpp"
#include "request/result_json.hpp"
#include "request/source.hpp"
#include "support.hpp"

namespace mayfly {
namespace {

using namespace std::literals;

std::string refusal(const std::string& json) {
  const Policy policy = policy_of("env: {FIXED: x}\nscan: reject\nfilesystem: {workspace: 8k}");
  const auto request = parse_request(json);
  if (!request) return problem(request);
  const auto reachable = check_cpu_time_is_reachable(*request, policy);
  return problem(reachable ? check_request(*request, spec_of(policy)) : reachable);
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

TEST(Request, ReadsItsLimits) {
  const Request request = parse_request(R"({"code": "c", "cpu_time_ms": 1e3, "network": false,
      "compile_timeout_ms": 30, "memory_bytes": 8589934592, "unwrap_fence": false})")
                              .value();
  EXPECT_EQ(request.cpu_time, 1s);
  EXPECT_EQ(request.compile_timeout, 30ms);
  EXPECT_EQ(request.memory_bytes, 8 * gib);
  EXPECT_FALSE(request.network);
  EXPECT_FALSE(request.unwrap_fence);
}

TEST(Request, ANullLimitIsTheDefault) {
  const Request request = parse_request(R"({"code": "c", "cpu_time_ms": null, "network": null,
      "compile_timeout_ms": null, "memory_bytes": null, "unwrap_fence": null})")
                              .value();
  EXPECT_FALSE(request.cpu_time || request.compile_timeout || request.memory_bytes);
  EXPECT_TRUE(request.network && request.unwrap_fence);
}

TEST(Request, MayAskForAllThatThePolicyGives) {
  EXPECT_EQ(refusal(R"({"code": "", "cpu_time_ms": 10000, "compile_timeout_ms": 30000,
                        "memory_bytes": 268435456, "network": true})"),
            "no error");
}

TEST(Request, TheCpuTimeInJsonIsAtMostTheTimeoutOnEachCpu) {
  const auto check = [](const std::string& cpus, int millis) {
    const Policy policy = policy_of("limits: {timeout: 2s, cpus: " + cpus + "}");
    const std::string json = R"({"code": "", "cpu_time_ms": )" + std::to_string(millis) + "}";
    return problem(check_cpu_time_is_reachable(parse_request(json).value(), policy));
  };
  EXPECT_EQ(check("2.5", 5000), "no error");
  EXPECT_THAT(check("2.5", 5001), HasSubstr("policy's 5s"));
  EXPECT_EQ(check("0.5", 2000), "no error");
  EXPECT_THAT(check("0.5", 2001), HasSubstr("policy's 2s"));
}

TEST(Request, AProgramMayPassAnyCpuTimeEvenInASession) {
  const Policy policy;
  EXPECT_EQ(problem(check_request({.cpu_time = 1h}, spec_of(policy))), "no error");
  EXPECT_EQ(problem(check_request({.cpu_time = 1s}, spec_of(policy), /*in_session=*/true)),
            "no error");
}

TEST(Request, NamesWhatIsWrong) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"("caller": "admin")", "unknown field 'caller'"},
      {R"("code": "twice")", "repeated"},
      {R"("timeout_ms": -1)", "timeout_ms"},
      {R"("timeout_ms": 1.9)", "timeout_ms"},
      {R"("timeout_ms": 4294967297)", "timeout_ms"},
      {R"("timeout_ms": 10001)", "policy's 10s"},
      {R"("cpu_time_ms": 0)", "CPU time of 0s is not between 1ms"},
      {R"("cpu_time_ms": 10001)", "CPU time of 10001ms is not between 1ms and the policy's 10s"},
      {R"("cpu_time_ms": "1s")", "cpu_time_ms must be a whole number"},
      {R"("compile_timeout_ms": 0)", "compile timeout of 0s is not between 1ms"},
      {R"("compile_timeout_ms": 30001)", "policy's 30s"},
      {R"("compile_timeout_ms": 0.5)", "but is 0.5"},
      {R"("memory_bytes": 0)", "memory limit of 0 bytes is not between 1 byte"},
      {R"("memory_bytes": 268435457)", "policy's 256MiB"},
      {R"("memory_bytes": -1)", "memory_bytes must be a whole number"},
      {R"("memory_bytes": 18446744073709551615)", "memory_bytes must be a whole number"},
      {R"("network": "false")", "network must be true or false"},
      {R"("unwrap_fence": 0)", "unwrap_fence must be true or false"},
      {R"("args": [1])", "args[0] must be a string"},
      {R"("args": ["\u0000"])", "NUL"},
      {R"("env": {"FIXED": "y"})", "may not set FIXED"},
      {R"("env": {"HOME": "/"})", "may not set HOME"},
      {R"("env": {"LD_PRELOAD": "x"})", "load code"},
      {R"("env": {"A=B": ""})", "variable's name"},
      {R"("policy": "../x.yaml")", "names the policy"},
      {R"("files": [{"path": "../x", "content": ""}])", "../x"},
      {R"("files": [{"path": "/x", "content": ""}])", "'/x'"},
      {R"("files": [{"path": "a", "content": ""}, {"path": "a/b", "content": ""}])",
       "both a file and a folder"},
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

TEST(Result, NamesTheStepThatEndedIt) {
  const auto json_of = [](Status status, bool stopped_compiling) {
    Result result;
    result.status = status;
    result.stopped_compiling = stopped_compiling;
    return parse_json(to_json(result)).value();
  };
  EXPECT_EQ(json_of(Status::timeout, /*stopped_compiling=*/true)["step"], "compile");
  EXPECT_EQ(json_of(Status::timeout, /*stopped_compiling=*/false)["step"], "run");
  EXPECT_FALSE(json_of(Status::rejected, /*stopped_compiling=*/false).contains("step"));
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
