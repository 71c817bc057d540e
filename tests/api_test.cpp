// Uses all of include/mayfly/ as a program would. It may grow, but no line may change: whatever
// stops it compiling breaks someone's program.

#include <gtest/gtest.h>

#include <mayfly/lint.hpp>
#include <mayfly/runner.hpp>

namespace {

using namespace mayfly;
using namespace std::chrono_literals;
using Text = std::string;
using Texts = std::vector<Text>;

template <class Wanted>
void is(const std::type_identity_t<Wanted>& /*value*/) {}

[[maybe_unused]] void use_a_grader(Runner& runner, const std::stop_token& stop) {
  const Case given{.name = "",
                   .stdin_data = "",
                   .args = {""},
                   .expected_stdout = "",
                   .call = "",
                   .arguments = "",
                   .expected = "",
                   .test = ""};
  const GradeRequest request{.solution = Request(),
                             .cases = {given},
                             .compare = Comparison::lines,
                             .tolerance = 0.1,
                             .checker = Checker{.code = "", .language = ""},
                             .stop_at_first_failure = true};
  is<std::vector<Comparison>>({Comparison::tokens, Comparison::exact});
  is<Expected<GradeRequest>>(parse_grade_request(""));
  is<Expected<Grade>>(runner.grade(request, stop));
  const Grade grade = *runner.grade(request);
  is<Texts>({grade.id, grade.compile_output, grade.runtime, to_json(grade)});
  is<std::size_t>(grade.passed);
  is<std::vector<Finding>>(grade.findings);
  is<Texts>(grade.warnings);
  is<std::string_view>(to_string(grade.status));
  const CaseResult result = grade.cases.front();
  is<Texts>({result.name, result.stdout_data, result.stderr_data, result.message});
  is<std::vector<std::optional<int>>>({result.exit_code, result.signal});
  is<std::vector<double>>({result.wall_ms, result.cpu_ms});
  is<std::int64_t>(result.peak_memory_bytes);
  is<std::vector<Verdict>>({result.status, Verdict::accepted, Verdict::wrong_answer, Verdict::error,
                            Verdict::timeout, Verdict::memory_limit, Verdict::output_limit,
                            Verdict::skipped, Verdict::compile_error, Verdict::rejected});
}

[[maybe_unused]] void use_tools_and_restarts(Runner& runner) {
  const auto function = [](const ToolCall& call) -> Expected<Text> {
    is<Texts>({call.run, call.name, call.arguments});
    is<std::int64_t>(call.call);
    is<std::stop_token>(call.stop);
    return "null";
  };
  const Tool tool{.name = "", .description = "", .function = function};
  is<bool>(runner.open_session({.restart = true})->run({.code = "", .tools = {tool}})->restarted);
}

// Never called, since it needs an engine; tests/library/ has the behaviour.
[[maybe_unused]] void use_a_runner(const Request& request, const std::stop_token& stop) {
  const OutputCallback on_output = [](Stream stream, std::string_view) {
    is<bool>(stream == Stream::out || stream == Stream::err);
  };
  Runner runner;
  runner = Runner(Policy());
  runner = Runner(Policy(), {.pool_size = 1,
                             .audit_file = "",
                             .engine_address = "",
                             .engine_timeout = 1s,
                             .on_pull_progress = [](std::string_view) {},
                             .engine = EngineKind::docker});
  is<RunnerOptions>({.pull_missing_images = false});
  is<std::vector<EngineKind>>({EngineKind::containerd, EngineKind::oci});
  is<std::vector<Expected<Result>>>(
      {runner.run(request), runner.run(request, on_output), runner.run(request, on_output, stop)});
  is<std::vector<Expected<void>>>({runner.check(request), runner.ready()});
  is<std::size_t>(std::as_const(runner).pooled());
  is<Policy>(std::as_const(runner).policy());

  Session session = *runner.open_session();
  session = *runner.open_session({.language = "",
                                  .end_user = "",
                                  .caller = "",
                                  .env = {{"A", "b"}},
                                  .idle_timeout = 1s,
                                  .max_age = 1s,
                                  .background_cpu = 1s,
                                  .id_prefix = ""},
                                 stop);
  is<Text>(std::as_const(session).id());
  is<bool>(std::as_const(session).alive());
  is<std::vector<Expected<Result>>>({session.run(request), session.run(request, on_output, stop)});
  is<std::vector<Expected<void>>>({session.check(request), session.put_file({"a", "b"}),
                                   session.put_file({"a", "b"}, stop), session.remove_file("a"),
                                   session.remove_file("a", stop), session.move_file("a", "b"),
                                   session.move_file("a", "b", stop), session.make_folder("a"),
                                   session.make_folder("a", stop)});
  is<std::vector<Expected<Text>>>({session.get_file("a"), session.get_file("a", stop)});
  is<Expected<std::vector<FileInfo>>>(session.list_files());
  const FileInfo info = session.list_files("a", 1, stop)->front();
  is<std::tuple<Text, std::int64_t, std::uint32_t, std::chrono::sys_seconds>>(
      {info.path, info.size, info.mode, info.modified});
  session.forget("context");
  session.close();
}

// Never called, since it needs an engine.
[[maybe_unused]] void use_processes(Session& session, const std::stop_token& stop) {
  const ProcessRequest request{.command = {"cat"},
                               .env = {{"A", "b"}},
                               .directory = "/",
                               .open_stdin = true,
                               .terminal = Terminal{.rows = 1, .columns = 1},
                               .timeout = 1s,
                               .network = false};
  is<std::vector<Expected<ProcessInfo>>>(
      {session.start_process(request), session.start_process(request, stop), session.get_process(1),
       session.wait_for_process(1), session.wait_for_process(1, OutputCallback(), stop)});
  is<Expected<std::vector<ProcessInfo>>>(session.list_processes());
  is<std::vector<Expected<ProcessOutput>>>(
      {session.read_output(1, 0, 1s), session.read_output(1, 0, 1s, stop)});
  is<std::vector<Expected<void>>>({session.write_stdin(1, "a"), session.write_stdin(1, "a", stop),
                                   session.close_stdin(1), session.signal_process(1, 9),
                                   session.resize_terminal(1, Terminal())});
  const ProcessInfo info{.id = 1,
                         .pid = 2,
                         .command = {"cat"},
                         .directory = "/",
                         .has_terminal = true,
                         .status = Status::ok,
                         .exit_code = 0,
                         .signal = 0,
                         .output_size = 0,
                         .findings = {},
                         .warnings = {}};
  is<ProcessOutput>({.stream = Stream::out, .bytes = "a", .next_offset = 1, .ended = info});
}

TEST(Api, RequestsKeepTheirFieldsInOrder) {
  const Request request{.code = "c",
                        .language = "l",
                        .stdin_data = "i",
                        .args = {"a"},
                        .env = {{"A", "b"}},
                        .files = {{.path = "p", .content = "c"}},
                        .timeout = 1s,
                        .policy = "p",
                        .end_user = "e",
                        .caller = "c",
                        .stdin_fd = 0,
                        .context = "c",
                        .directory = "/",
                        .compile_timeout = 1s,
                        .cpu_time = 1s,
                        .network = false,
                        .unwrap_fence = false};
  EXPECT_EQ(parse_request(R"({"code": "c"})")->code, request.code);
  EXPECT_TRUE(Request{}.network && Request{}.unwrap_fence);
}

TEST(Api, RequestsKeepTheirLaterFieldsInOrder) {
  const Request request{.unwrap_fence = false, .memory_bytes = 1};
  EXPECT_EQ(parse_request(R"({"code": "", "memory_bytes": 1})")->memory_bytes,
            request.memory_bytes);
}

TEST(Api, ResultsAndErrorsKeepTheirFieldsAndNames) {
  const Result result{.id = "i",
                      .status = Status::ok,
                      .exit_code = 0,
                      .signal = 9,
                      .stdout_data = "o",
                      .stderr_data = "e",
                      .compile_output = "c",
                      .stopped_compiling = false,
                      .files = {{"p", "c"}},
                      .files_omitted = {{.path = "p", .size = 1, .reason = "r"}},
                      .files_removed = {"p"},
                      .findings = {{.rule = "r",
                                    .name = "n",
                                    .severity = Severity::warning,
                                    .file = "f",
                                    .line = 1,
                                    .column = 2,
                                    .message = "m",
                                    .fix = "f"}},
                      .warnings = {"w"},
                      .wall_ms = 1.5,
                      .cpu_ms = 0.5,
                      .peak_memory_bytes = 1,
                      .runtime = "r",
                      .image_id = "i",
                      .sandbox_id = "s",
                      .warm = true,
                      .results = {{.forms = {{"text/plain", "3"}}, .is_value = true}},
                      .exception = GuestException{.name = "n", .value = "v", .traceback = "t"},
                      .session_alive = true};
  for (const Text field : {"id",
                           "status",
                           "exit_code",
                           "signal",
                           "stdout",
                           "stderr",
                           "compile_output",
                           "files",
                           "content_base64",
                           "files_omitted",
                           "reason",
                           "findings",
                           "warnings",
                           "wall_ms",
                           "cpu_ms",
                           "peak_memory_bytes",
                           "runtime",
                           "image_id",
                           "sandbox_id",
                           "warm",
                           "results",
                           "exception",
                           "traceback",
                           "session_alive"})
    EXPECT_NE(to_json(result).find('"' + field + "\":"), Text::npos) << field;
  Text words;
  for (const Status status : {Status::ok, Status::error, Status::compile_error, Status::timeout,
                              Status::output_limit, Status::memory_limit, Status::rejected})
    words += Text(to_string(status)) + " ";
  EXPECT_EQ(words, "ok error compile_error timeout output_limit memory_limit rejected ");
  EXPECT_EQ(to_json(Error{.code = "c", .message = "m", .fix = "f", .retryable = true}),
            R"({"code":"c","fix":"f","message":"m","retryable":true})");
}

TEST(Api, PoliciesAndLintKeepTheirCalls) {
  const Policy policy = *Policy::parse("version: 1", "mine");
  EXPECT_EQ(policy.name(), "mine");
  EXPECT_EQ(policy.hash(), Policy::load("default")->hash());
  EXPECT_EQ(policy.timeout(), 10s);
  EXPECT_GT(policy.memory_bytes(), policy.max_result_bytes());
  is<Texts>(policy.languages());
  EXPECT_EQ(lint("version: 1", "a.yaml")->front().severity, Severity::note);
  EXPECT_EQ(lint("version: 1\nuser: root", "a.yaml", {.baseline = policy, .services = {"*"}})
                ->back()
                .severity,
            Severity::error);
}

}  // namespace
