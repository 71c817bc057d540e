#include "batch/batch.hpp"

#include "base/fail.hpp"
#include "base/text.hpp"
#include "batch/folder_grade.hpp"
#include "batch/grade_report.hpp"
#include "batch/line_reader.hpp"
#include "batch/problem_set.hpp"
#include "batch/results_file.hpp"
#include "batch/server_reply.hpp"
#include "batch/summary_report.hpp"
#include "support.hpp"

namespace mayfly::batch {
namespace {

using testing::Contains;
using testing::EndsWith;
using testing::IsEmpty;
using testing::Pair;
using testing::StartsWith;

// Gives each case the status that its input names, unless `fault` returns an error.
class ScriptedGrader : public Grader {
 public:
  Attempt grade(const Json& request, const std::stop_token& /*stop*/) override {
    requests.push_back(request);
    const Expected<void> allowed = fault(request);
    if (!allowed) return {.grade = failure(allowed)};
    Json grade{{"id", "g"}, {"status", "accepted"}, {"cases", Json::array()}};
    std::size_t passed = 0;
    for (const Json& given : member(request, "cases")) {
      const std::string status(trim(given.value("stdin", "accepted")));
      grade["cases"].push_back({{"name", member(given, "name")}, {"status", status}});
      if (status == "accepted") ++passed;
      if (grade["status"] == "accepted") grade["status"] = status;
    }
    grade["passed"] = passed;
    return {.grade = std::move(grade)};
  }

  std::vector<Json> requests;
  std::function<Expected<void>(const Json&)> fault = [](const Json&) { return Expected<void>(); };
};

std::string batch_line(const Json& id, const std::string& code = "x") {
  return dump({{"id", id}, {"code", code}, {"cases", Json::array({Json::object()})}}) + "\n";
}

class Batch : public testing::Test {
 protected:
  Expected<Summary> run(const std::string& input) {
    options_.input = scratch_.write("in.jsonl", input);
    options_.out = out_;
    options_.on_failure = [this](std::size_t line, const Error& error) {
      failures_[line] = error.message;
    };
    Retrier retrier(grader_, 1ms);
    return run_batch(options_, retrier, {});
  }

  Scratch scratch_;
  std::string out_ = scratch_.path("out.jsonl");
  BatchOptions options_;
  ScriptedGrader grader_;
  std::map<std::size_t, std::string> failures_;
};

TEST_F(Batch, GoesOnFromAResultsFileThatIsCutAtAnyByte) {
  const std::string input = batch_line("a") + batch_line(2);
  ASSERT_TRUE(run(input));
  const std::string whole = contents(out_);
  for (std::size_t size = 0; size <= whole.size(); ++size) {
    scratch_.write("out.jsonl", whole.substr(0, size));
    ASSERT_EQ(run(input).value().tally.verdicts(), 2) << size;
    ASSERT_EQ(contents(out_), whole) << size;
  }
}

TEST_F(Batch, LeavesAFileThatIsNotResultsAsItIs) {
  for (const std::string other :
       {"notes", "notes\n", R"({"id": 1, "status": "open"})", R"({"id": 1, "co)"}) {
    scratch_.write("out.jsonl", other);
    EXPECT_EQ(error_code(run(batch_line(1))), "invalid_results") << other;
    EXPECT_EQ(contents(out_), other);
  }
}

TEST_F(Batch, RefusesResultsThatAreInUse) {
  Ledger ledger;
  const auto held = ResultsFile::open(out_, ledger);
  EXPECT_EQ(error_code(run(batch_line(1))), "results_in_use");
}

TEST_F(Batch, ReportsBadLinesByNumberAndGradesTheRest) {
  const std::string input = std::string(utf8_mark) + batch_line(1) + " \r\n{\n[]\n{}\n" +
                            batch_line(1) + batch_line(true) + batch_line("1");
  EXPECT_EQ(run(input).value().progress.graded, 2);
  EXPECT_THAT(failures_, ElementsAre(Pair(3, HasSubstr("at column 2")), Pair(4, HasSubstr("array")),
                                     Pair(5, HasSubstr("no id")), Pair(6, HasSubstr("same id")),
                                     Pair(7, HasSubstr("not a string or a number"))));
}

TEST_F(Batch, KeepsIntegersOfAnySize) {
  const std::string input = R"({"id": 123456789012345678901234567890, "code": "x"})";
  ASSERT_TRUE(run(input));
  EXPECT_THAT(contents(out_), HasSubstr(R"("id":123456789012345678901234567890,)"));
  EXPECT_EQ(run(input).value().progress.resumed, 1);
}

TEST_F(Batch, DoesNotCountAResultWhoseRequestHasChangedOrGone) {
  ASSERT_TRUE(run(batch_line(1) + batch_line(2)));
  const Summary summary = run(batch_line(1, "changed")).value();
  EXPECT_EQ(summary.tally.verdicts(), 0);
  EXPECT_THAT(failures_, ElementsAre(Pair(1, HasSubstr("a different request"))));
  EXPECT_THAT(summary_report(summary, {}), Contains(HasSubstr("also holds 1 result")));
}

TEST_F(Batch, GivesDefaultsOnlyToLinesThatLeaveTheFieldOut) {
  options_.defaults = {{"timeout_ms", 5}};
  ASSERT_TRUE(run("{\"id\": 1}\n{\"id\": 2, \"timeout_ms\": 7}"));
  EXPECT_EQ(grader_.requests.at(0), (Json{{"timeout_ms", 5}}));
  EXPECT_EQ(grader_.requests.at(1), (Json{{"timeout_ms", 7}}));
}

TEST_F(Batch, LeavesALineWithALastingFaultToTheNextRun) {
  bool is_broken = true;
  grader_.fault = [&](const Json& request) -> Expected<void> {
    if (is_broken && request["code"] == "unlucky") return fail_retryable("sandbox_lost", "", "");
    return {};
  };
  const std::string input = batch_line(1, "unlucky") + batch_line(2);
  const Summary first = run(input).value();
  EXPECT_THAT(first.tally.statuses(), ElementsAre(Pair("accepted", 1)));
  EXPECT_THAT(summary_report(first, {}), Contains(HasSubstr("leave out 1 line with no verdict")));
  is_broken = false;
  EXPECT_EQ(run(input).value().progress.graded, 1);
}

TEST_F(Batch, StopsAtAnErrorThatEveryLineWouldGet) {
  for (const std::string code : {"image_missing", "invalid_request"}) {
    grader_.fault = [&](const Json&) -> Expected<void> { return fail(code, "always", ""); };
    EXPECT_EQ(run(batch_line(1) + batch_line(2)).value().stopped_by.value().code, code);
    EXPECT_THAT(failures_, IsEmpty());
  }
}

TEST(LineReader, SkipsALineThatIsTooLongAndGoesOn) {
  const Scratch scratch;
  const std::string path = scratch.write("in", std::string(200'000, 'x') + "\nshort");
  LineReader reader(open_input(path).value(), {100'000});
  EXPECT_THAT(problem(parse_line(reader.next().value().value())), HasSubstr("limit of 256MiB"));
  EXPECT_EQ(reader.next().value().value().text, "short");
  EXPECT_FALSE(reader.next().value());
}

TEST(PassAtK, IsTheUnbiasedEstimateWhereEveryTaskHasKSamples) {
  EXPECT_DOUBLE_EQ(estimate_pass_at_k(5, 2, 2), 1 - 3.0 / 10);
  EXPECT_DOUBLE_EQ(estimate_pass_at_k(200, 1, 100), 0.5);
  EXPECT_EQ(estimate_pass_at_k(5, 0, 5), 0);
  Tally tally;
  for (const char* status : {"accepted", "timeout", "error", "error"}) tally.add(status, "a");
  tally.add("accepted", 7.0);
  tally.add("accepted", "7");
  EXPECT_EQ(tally.pass_at(1), (0.25 + 1) / 2);
  EXPECT_EQ(tally.pass_at(3), std::nullopt);
}

TEST(BatchProgress, TakesItsRateFromThisRunAlone) {
  EXPECT_EQ(describe({.lines = 1000, .resumed = 500, .graded = 20, .grading_time = 10s}),
            "520/1000 lines (52%), 2.0/s, 4m00s left");
}

TEST(ServerReply, IsNeverAGradeUnlessItLooksLikeOne) {
  EXPECT_EQ(error_code(read_server_reply(200, R"({"status": "ok"})")), "bad_reply");
  EXPECT_TRUE(read_server_reply(502, "<html>").error().retryable);
  EXPECT_EQ(error_code(read_server_reply(413, "<html>")), "request_too_large");
  const auto lasting = read_server_reply(503, R"({"code": "image_missing", "retryable": false})");
  EXPECT_FALSE(lasting.error().retryable);
}

Expected<ProblemSet> problems_in(const std::string& text) {
  const Scratch scratch;
  return ProblemSet::load(scratch.write("problems", text));
}

TEST(Problems, PutTheirPreludeAfterImportsFromTheFuture) {
  auto problems =
      problems_in(R"([{"task_id": 2, "test_imports": ["import m"], "test_list": ["assert f"]}])");
  const std::string future = "from __future__ import (\n  annotations)\n";
  const auto entry = problems->read_sample({{"task_id", "Mbpp/2"}, {"solution", future + "f = 1"}});
  EXPECT_EQ(entry.value().request["code"], future + "__name__ = 'builtins'\nimport m\nf = 1\n");
}

TEST(Problems, RefuseOneThatEverySolutionWouldPass) {
  EXPECT_THAT(problem(problems_in(R"({"task_id": "a", "prompt": "", "test": "def check(f): 0"})")),
              HasSubstr("line 1: it has no entry_point"));
  EXPECT_THAT(problem(problems_in(R"([{"task_id": 1, "test_list": []}])")),
              HasSubstr("problem 1: test_list is empty"));
}

TEST_F(Batch, KeepsTheIdsOfSamplesThatMoveOrRepeat) {
  auto problems = problems_in(R"({"task_id": "t", "prompt": "", "test": "0", "entry_point": "f"})");
  options_.read_entry = [&](const Json& sample) { return problems->read_sample(sample); };
  const std::string first = "{\"task_id\": \"t\", \"completion\": \"1\"}\n";
  const std::string second = "{\"task_id\": \"t\", \"completion\": \"2\"}\n";
  EXPECT_EQ(run(first + first).value().progress.graded, 2);
  const Summary summary = run(second + first + first).value();
  EXPECT_EQ(summary.progress.resumed, 2);
  EXPECT_EQ(summary.progress.graded, 1);
  EXPECT_EQ(summary.unused_results, 0);
}

Expected<std::vector<CaseFiles>> cases_among(const std::vector<std::string>& names) {
  const Scratch scratch;
  for (const std::string& name : names) scratch.write(name, "");
  return find_cases(scratch.path(""), /*needs_answers=*/true);
}

TEST(CaseFolder, IsReadInNaturalOrder) {
  const auto cases = cases_among({"b/10.in", "b/10.ans", "b/2.IN", "b/2.OUT", "a/3.in", "a/3.out",
                                  "a/._3.in", ".git/x.in", "notes.txt"});
  std::vector<std::string> names;
  for (const CaseFiles& files : cases.value()) names.push_back(files.name);
  EXPECT_THAT(names, ElementsAre("a/3", "b/2", "b/10"));
}

TEST(CaseFolder, NamesTheFileThatHasNoPartner) {
  EXPECT_THAT(problem(cases_among({"1.in"})), EndsWith("1.in' has no answer file"));
  EXPECT_THAT(problem(cases_among({"1.out"})), EndsWith("1.out' has no input file"));
  EXPECT_THAT(problem(cases_among({"1.in", "1.out", "1.ans"})), HasSubstr("has both"));
  EXPECT_THAT(problem(cases_among({"1.txt"})), EndsWith("has no cases"));
}

TEST(CaseFolder, GivesTheSameTextHoweverAFileWasSaved) {
  const Scratch scratch;
  const std::string utf16("\xFF\xFEx\0\r\0\n\0y\0", 10);
  for (const std::string& saved :
       std::vector<std::string>{"x\r\ny\r\n", "x\ny", "\xEF\xBB\xBFx\ny\n", "x\ry\r", utf16}) {
    const std::string path = scratch.write("1.in", saved);
    const Json read = read_case({.name = "1", .input = path, .answer = path}).value();
    EXPECT_EQ(read, (Json{{"name", "1"}, {"stdin", "x\ny\n"}, {"expected_stdout", "x\ny\n"}}));
  }
}

TEST(CaseFolder, IsGradedInPartsThatTheGraderTakes) {
  const Scratch scratch;
  int number = 0;
  for (const char* status : {"accepted", "accepted", "timeout", "accepted", "error"}) {
    ++number;
    scratch.write(std::to_string(number) + ".in", status);
  }
  const auto cases = find_cases(scratch.path(""), /*needs_answers=*/false).value();
  ScriptedGrader grader;
  grader.fault = [](const Json& request) -> Expected<void> {
    if (request["cases"].size() > 2) return fail("request_too_large", "", "");
    return {};
  };
  Retrier retrier(grader, 1ms);
  const Json grade = grade_folder(Json::object(), cases, {mib}, retrier, {}).value();
  EXPECT_EQ(grade_report(grade).back(), "timeout: 3 of 5 cases passed");
  const Json stops{{"stop_at_first_failure", true}};
  const Json stopped = grade_folder(stops, cases, {1}, retrier, {}).value();
  EXPECT_THAT(grade_report(stopped), Contains("4  skipped"));
}

TEST(GradeReport, KeepsTheGuestsTextFromSteeringTheTerminal) {
  const Json result{{"name", "\x1b[2J"}, {"status", "wrong_answer"}, {"stdout", "\raccepted\n"}};
  const auto lines = grade_report({{"status", "wrong_answer"}, {"cases", Json::array({result})}});
  EXPECT_THAT(lines.at(1), StartsWith("    stdout| "));
  EXPECT_EQ(join(lines).find_first_of("\x1b\r"), std::string::npos);
}

}  // namespace
}  // namespace mayfly::batch
