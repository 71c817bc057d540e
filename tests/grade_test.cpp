// Runner::grade, and the routes that use it, over a fake backend.

#include <future>

#include "compat/sandboxfusion/common_oj.hpp"
#include "grading/limits.hpp"
#include "service_support.hpp"

namespace mayfly {
namespace {

// The fake solution "obey-stdin" does what a case's input says.
Case case_that(const std::string& script) {
  return {.stdin_data = script, .expected_stdout = "ok"};
}

std::vector<std::string> statuses_of(const Grade& grade) {
  std::vector<std::string> statuses;
  statuses.reserve(grade.cases.size());
  for (const CaseResult& result : grade.cases) statuses.emplace_back(to_string(result.status));
  return statuses;
}

std::size_t count_compiles(const FakeHost& host) {
  return std::ranges::count_if(host.state().runs, [](const FakeRun& run) {
    return !run.argv.empty() && run.argv.front() == "gcc";
  });
}

class Grading : public testing::Test {
 protected:
  Expected<Grade> grade_json(const std::string& json) {
    const auto request = parse_grade_request(json);
    if (!request) return failure(request);
    return runner.grade(*request);
  }

  FakeHost host;
  Runner runner = fake_runner(host, policy_of("limits: {output: 64KiB}"));
};

TEST_F(Grading, CompilesOnceAndReplacesOnlyASandboxThatIsLost) {
  const Grade grade =
      runner
          .grade({.solution = {.code = "compile-warning careful\nobey-stdin",
                               .language = "c",
                               .timeout = 300ms,
                               .memory_bytes = 1000},
                  .cases = {case_that("out ok"), case_that("out no"), case_that("out ok\nexit 3"),
                            case_that("wait never"), case_that("flood"), case_that("peak 1001"),
                            case_that("oom"), case_that("die"), case_that("out ok")}})
          .value();
  EXPECT_THAT(statuses_of(grade),
              ElementsAre("accepted", "wrong_answer", "error", "timeout", "output_limit",
                          "memory_limit", "memory_limit", "error", "accepted"));
  EXPECT_EQ(grade.status, Verdict::wrong_answer);
  EXPECT_EQ(grade.passed, 2U);
  EXPECT_EQ(grade.compile_output, "careful\n");
  EXPECT_EQ(grade.cases[0].stdout_data, "");
  EXPECT_EQ(grade.cases[4].stdout_data.size(), 4096U);
  EXPECT_EQ(count_compiles(host), 1U);
  EXPECT_EQ(host.state().launches.size(), 3U);
  EXPECT_TRUE(host.eventually([](const FakeState& state) { return state.live_sandboxes.empty(); }));
}

TEST_F(Grading, ASandboxThatCannotBeResetIsReplaced) {
  host.change([](FakeState& state) { state.has_ipc_objects = true; });
  const GradeRequest request{.solution = {.code = "out ok"}, .cases = {3, case_that("")}};
  EXPECT_EQ(runner.grade(request).value().passed, 3U);
  EXPECT_EQ(host.state().launches.size(), 3U);
}

TEST_F(Grading, StopsAtTheFirstFailureOnlyIfAsked) {
  const GradeRequest request{
      .solution = {.code = "obey-stdin"},
      .cases = {case_that("out ok"), case_that("exit 1"), case_that("out ok")},
      .stop_at_first_failure = true};
  EXPECT_THAT(statuses_of(runner.grade(request).value()),
              ElementsAre("accepted", "error", "skipped"));
  EXPECT_EQ(host.state().runs.size(), 2U);
}

TEST_F(Grading, AFaultOfMayflysOwnIsAnErrorAndNoVerdict) {
  const GradeRequest request{.solution = {.code = "obey-stdin"},
                             .cases = {case_that("wait gate\ndie"), case_that("out ok")}};
  auto grading = std::async(std::launch::async, [&] { return runner.grade(request); });
  ASSERT_TRUE(host.eventually([](const FakeState& state) { return state.runs.size() == 1; }));
  host.change([](FakeState& state) {
    state.launch_errors.push_back({"engine_error", "down", "", /*retryable=*/true});
  });
  host.open_gate("gate");
  EXPECT_EQ(error_code(grading.get()), "engine_error");
}

TEST_F(Grading, AStopRequestEndsIt) {
  const std::stop_source stop;
  const GradeRequest request{.solution = {.code = "wait never"}, .cases = {2, case_that("")}};
  auto grading =
      std::async(std::launch::async, [&] { return runner.grade(request, stop.get_token()); });
  ASSERT_TRUE(host.eventually([](const FakeState& state) { return state.runs.size() == 1; }));
  stop.request_stop();
  EXPECT_EQ(error_code(grading.get()), "cancelled");
  EXPECT_TRUE(host.eventually([](const FakeState& state) { return state.live_sandboxes.empty(); }));
}

TEST_F(Grading, ACallsValueIsComparedOnTheHost) {
  const Grade grade = grade_json(R"({"language": "js", "code": "answer [1180591620717411303424]",
      "cases": [{"call": "f", "expected": [1180591620717411303424]},
                {"call": "f", "expected": [1180591620717411303425]},
                {"call": "f", "expected": null}]})")
                          .value();
  EXPECT_THAT(statuses_of(grade), ElementsAre("accepted", "wrong_answer", "wrong_answer"));
  for (const FakeRun& run : host.state().runs) EXPECT_THAT(run.code, Not(HasSubstr("303425")));
  const Grade early =
      grade_json(R"({"language": "js", "code": "exit 0", "cases": [{"test": "x"}]})").value();
  EXPECT_EQ(early.cases.front().message, "the program exited before the test had run to its end");
}

TEST_F(Grading, OnlyTheCheckersSandboxGetsTheAnswer) {
  GradeRequest request{.solution = {.code = "out mine"},
                       .cases = {{.stdin_data = "in", .expected_stdout = "secret"}},
                       .checker = Checker{.code = "read expected.txt\nread actual.txt\nexit 1"}};
  EXPECT_EQ(runner.grade(request).value().cases.front().message, "secretmine");
  const std::vector<FakeRun> runs = host.state().runs;
  EXPECT_NE(runs.at(0).sandbox_id, runs.at(1).sandbox_id);
  EXPECT_THAT(runs.at(0).files, testing::IsEmpty());

  request.checker->code = "exit 1";
  EXPECT_EQ(runner.grade(request).value().cases.at(0).message, "the checker refused the output");
  request.checker->code = "oom";
  EXPECT_EQ(error_code(runner.grade(request)), "checker_failed");
}

TEST_F(Grading, TheScanCoversTestsCallsAndTheChecker) {
  runner = fake_runner(host, policy_of("scan: reject"));
  const std::map<std::string, std::string> parts{
      {R"j("cases": [{"test": "eval('1')"}])j", "cases[0]"},
      {R"j("cases": [{"test": "pass"}, {"call": "o.system", "expected": 0}])j", "cases[1]"},
      {R"j("cases": [{}], "checker": {"code": "eval('1')"})j", "checker"}};
  for (const auto& [fields, part] : parts) {
    const Grade grade = grade_json(R"({"code": "import os as o", )" + fields + "}").value();
    EXPECT_EQ(grade.status, Verdict::rejected);
    EXPECT_EQ(grade.findings.back().file, part);
  }
  EXPECT_TRUE(host.state().launches.empty());
}

TEST_F(Grading, ABadRequestIsRefusedWithItsCause) {
  const std::string one_case = R"("cases": [{"expected_stdout": ""}], )";
  const std::map<std::string, std::string> causes{
      {R"("cases": [])", "has no cases"},
      {R"("cases": [{"stdin": "1"}])", "cases[0]: it expects nothing"},
      {R"("cases": [{"stdout": "1"}])", "cases[0] has the unknown field 'stdout'"},
      {R"("cases": [{"expected_stdout": 3}])", "cases[0].expected_stdout must be a string"},
      {R"("cases": [{"test": "x", "expected_stdout": ""}])", "mixes the forms"},
      {R"("cases": [{"expected": 1}])", "but no call"},
      {R"("cases": [{"call": "f"}])", "has no expected value"},
      {R"j("cases": [{"call": "f(1)", "expected": 1}])j", "names no function"},
      {R"("cases": [{"call": "a.", "expected": 1}])", "names no function"},
      {R"("cases": [{"call": "f", "arguments": 1, "expected": 1}])", "must be an array"},
      {R"("cases": [{"call": "f", "expected": 1}], "language": "c")", "no `call` cases"},
      {R"("cases": [{"args": ["\u0000"], "expected_stdout": ""}])", "cases[0]: a value in args"},
      {one_case + R"("stdin": "1")", "unknown field 'stdin'"},
      {one_case + R"("compare": "words")", "lines, tokens or exact"},
      {one_case + R"("tolerance": -1)", "negative"},
      {one_case + R"("compare": "exact", "tolerance": 1)", "has no tolerance"},
      {one_case + R"("checker": {"code": "", "language": "x"})", "checker: the policy has no"},
      {one_case + R"("timeout_ms": 99999)", "the policy's 10s"}};
  for (const auto& [fields, cause] : causes) {
    EXPECT_THAT(problem(grade_json(R"({"code": "", )" + fields + "}")), HasSubstr(cause));
  }
  EXPECT_TRUE(host.state().launches.empty());
}

TEST_F(Grading, TheNumberAndSizeOfCasesAreLimited) {
  const auto refusal = [&](std::vector<Case> cases) {
    return problem(runner.grade({.cases = std::move(cases)}));
  };
  EXPECT_THAT(refusal({grading::max_cases + 1, case_that("")}), HasSubstr("more than 10000 cases"));
  EXPECT_THAT(refusal({case_that(std::string(64 * mib, 'x'))}), HasSubstr("larger than 64MiB"));
  EXPECT_THAT(refusal({{.expected_stdout = std::string(64 * kib + 1, 'x')}}),
              HasSubstr("the expected answer is larger than 64KiB"));
}

TEST(GradeRoute, ALongGradeLetsOtherCallersGoFirst) {
  TestServer server({.service = {.max_running = 1}, .policy = policy_of("limits: {timeout: 1s}")});
  const Json slow{{"stdin", "sleep 600"}, {"expected_stdout", ""}};
  const Json last{{"stdin", "wait gate"}, {"expected_stdout", ""}};
  const Json body{{"code", "obey-stdin"}, {"cases", {slow, slow, last}}};
  const Fd grading = server.send({.method = "POST", .path = "/v1/grades", .body = dump(body)});
  ASSERT_TRUE(server.metric_becomes("mayfly_running", 1));
  EXPECT_EQ(server.post("/v1/runs", {{"code", "out bob"}}, "bob").status, 200);
  server.host.open_gate("gate");
  EXPECT_EQ(TestServer::receive(grading).json()["passed"], 3);
  EXPECT_EQ(server.host.state().runs.at(2).code, "out bob");
  EXPECT_EQ(server.audit_events("result").size(), 2U);
}

// Submits a Judge0 batch of C programs, each with its input, and returns the status ids.
Json judge_batch(TestServer& server, const std::vector<std::pair<std::string, std::string>>& runs) {
  Json submissions = Json::array();
  for (const auto& [code, input] : runs) {
    submissions.push_back(
        {{"source_code", code}, {"language_id", 50}, {"stdin", input}, {"expected_output", "ok"}});
  }
  std::vector<std::string> tokens;
  for (const Json& reply :
       server.post("/submissions/batch", {{"submissions", submissions}}).json()) {
    tokens.push_back(reply["token"]);
  }
  EXPECT_TRUE(becomes_true([&] { return server.service.background_runs() == 0; }));
  const Json shown = server.get("/submissions/batch?tokens=" + join(tokens, ",")).json();
  Json ids = Json::array();
  for (const Json& submission : shown["submissions"]) ids.push_back(submission["status"]["id"]);
  return ids;
}

TEST(Judge0Batch, SubmissionsOfOneProgramShareASandboxAndACompileStep) {
  TestServer server;
  const std::string program = "obey-stdin";
  const std::string broken = "compile-error no";
  EXPECT_EQ(judge_batch(server, {{program, "out ok"},
                                 {broken, ""},
                                 {program, "out no"},
                                 {broken, ""},
                                 {program, "exit 1"}}),
            Json({3, 6, 4, 6, 11}));
  EXPECT_EQ(count_compiles(server.host), 2U);
  EXPECT_EQ(server.host.state().launches.size(), 2U);
  std::set<std::string> ids;
  for (const Json& record : server.audit_events("result")) ids.insert(text_of(record["id"]));
  EXPECT_EQ(ids.size(), 5U);
}

TEST(Judge0Batch, ASlowProgramsSubmissionsRunSideBySide) {
  TestServer server;
  const std::string program = "obey-stdin";
  EXPECT_EQ(judge_batch(server, {{program, "sleep 550"}, {program, "out ok"}, {program, "out ok"}}),
            Json({4, 3, 3}));
  EXPECT_EQ(server.host.state().launches.size(), 3U);
}

TEST(SandboxFusionSubmit, GradesTheProvidedTestsInOneSandbox) {
  TestServer server;
  const auto test = [](const char* input, const char* output) {
    return Json{{"input", {{"stdin", input}}}, {"output", {{"stdout", output}}}};
  };
  const Json tests{test("out YES", " yes"), test("out 0.5000001", "0.5"), test("out 1", "2"),
                   test("out 2", "2")};
  Json body{{"dataset", "mine"},
            {"id", 7},
            {"completion", "Try this:\n```c\nobey-stdin\n```\nDone."},
            {"config",
             {{"dataset_type", "CommonOJDataset"},
              {"language", "c"},
              {"provided_data", {{"test", dump(tests)}}}}}};
  Json reply = server.post("/submit", body).json();
  EXPECT_EQ(reply["id"], 7);
  EXPECT_EQ(reply["accepted"], false);
  EXPECT_EQ(reply["extracted_code"], "obey-stdin");
  ASSERT_EQ(reply["tests"].size(), 3U);
  EXPECT_EQ(reply["tests"][1]["passed"], true);
  EXPECT_EQ(reply["tests"][2]["exec_info"]["run_result"]["stdout"], "1\n");
  EXPECT_EQ(count_compiles(server.host), 1U);

  body["config"]["extra"]["run_all_cases"] = true;
  EXPECT_EQ(server.post("/submit", body).json()["tests"].size(), 4U);
  body["config"]["provided_data"]["test"] = Json::array({tests[0]});
  EXPECT_EQ(server.post("/submit", body).json()["accepted"], true);
  body["config"].erase("provided_data");
  EXPECT_EQ(server.post("/submit", body).status, 501);
}

TEST(SandboxFusionSubmit, TakesTheFirstBlockInTheLanguage) {
  using compat::sandboxfusion::extract_code;
  EXPECT_EQ(extract_code("```\nin\n```\n```Python3\na\n  ```\n```py\nb\n```", "python"), "a");
  EXPECT_EQ(extract_code("```text\nfirst\n```\n```c\nsecond\n```", "python"), "first");
  EXPECT_EQ(extract_code("```js\nf('```')\n```", "nodejs"), "f('```')");
  EXPECT_EQ(extract_code("Here: ```cpp\ncut", "cpp"), "cut");
  EXPECT_EQ(extract_code("```\n```", "cpp"), "");
  EXPECT_EQ(extract_code("print(1)", "python"), "print(1)");
}

}  // namespace
}  // namespace mayfly
