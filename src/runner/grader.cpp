#include "runner/grader.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "audit/records.hpp"
#include "base/crypto.hpp"
#include "base/text.hpp"
#include "grading/judge.hpp"
#include "grading/limits.hpp"
#include "grading/programs.hpp"
#include "grading/scan_grade.hpp"
#include "request/limits.hpp"
#include "runner/series.hpp"

namespace mayfly {
namespace {

using grading::Judgement;

constexpr std::size_t max_warnings = 100;

// A solution or a checker, with the sandbox that it runs in.
class Program {
 public:
  Program(RunnerParts parts, Request request, std::size_t runs, wire::Texts imports,
          egress::Recorder record_egress)
      : request_(std::move(request)),
        limits_(parts.pipeline.spec().limits),
        language_(find_language(parts.pipeline.spec(), request_.language)),
        commands_(
            commands_for(parts.pipeline.spec(), parts.pipeline.spec().languages.at(language_))),
        source_(source_of(request_, commands_)),
        record_egress_(std::move(record_egress)),
        series_(parts, runs, std::move(imports)) {}

  [[nodiscard]] const Commands& commands() const { return commands_; }
  [[nodiscard]] const std::string& source() const { return source_; }
  [[nodiscard]] Series& series() { return series_; }

  Expected<Result> run(std::string_view source, std::string stdin_data,
                       std::vector<std::string> args, const Series::Extras& extras,
                       const std::stop_token& stop) {
    request_.stdin_data = std::move(stdin_data);
    request_.args = std::move(args);
    PipedInput no_piped_input(std::nullopt);
    const OutputCallback no_callback;
    const Job job{.request = request_,
                  .limits = limits_,
                  .language = language_,
                  .commands = commands_,
                  .source = source,
                  .piped_input = no_piped_input,
                  .on_output = no_callback,
                  .stop = stop,
                  .record_egress = record_egress_};
    Result result;
    if (auto ran = series_.execute_job(job, extras, result); !ran) return failure(ran);
    return result;
  }

 private:
  Request request_;
  const Limits& limits_;
  const std::string language_;
  const Commands commands_;
  const std::string source_;
  const egress::Recorder record_egress_;
  Series series_;
};

// Runs the cases of a request that has passed its check and scan, and fills in the grade.
class Grader {
 public:
  Grader(RunnerParts parts, const GradeRequest& request, const GradeHooks& hooks,
         std::stop_token stop, const RunLog& log, Grade& grade)
      : request_(request),
        hooks_(hooks),
        stop_(std::move(stop)),
        grade_(grade),
        output_limit_(parts.pipeline.spec().limits.output),
        solution_(parts, request.solution, request.cases.size(), grading::likely_imports(request),
                  log.egress_recorder()) {
    if (!request.checker) return;
    // ask_checker may run it twice for a case.
    checker_.emplace(parts, grading::request_of(*request.checker), 2 * request.cases.size(),
                     wire::Texts(), log.egress_recorder());
  }

  Expected<void> run() {
    grade_.status = Verdict::accepted;
    for (std::size_t index = 0; index < request_.cases.size() && !is_over_; ++index) {
      if (index > 0) {
        if (auto resumed = pause_if_asked(); !resumed) return resumed;
      }
      if (auto ran = run_case(request_.cases[index], grade_.cases[index]); !ran) return ran;
    }
    return {};
  }

 private:
  Expected<void> pause_if_asked() {
    if (!hooks_.should_pause || !hooks_.should_pause()) return {};
    solution_.series().release_sandbox();
    if (checker_) checker_->series().release_sandbox();
    return hooks_.wait_for_turn();
  }

  Expected<void> run_case(const Case& given, CaseResult& recorded) {
    const grading::CaseProgram program =
        grading::program_for(given, solution_.source(), solution_.commands(), secret_);
    Series::Extras extras{.env = program.env};
    for (const File& file : program.files) extras.files.push_back({file.path, file.content});
    const auto result = solution_.run(program.source, given.stdin_data, given.args, extras, stop_);
    if (!result) return failure(result);
    note_run(*result);

    auto judgement = judge(given, program, *result);
    if (!judgement) return failure(judgement);
    // Once the solution has compiled, a failure can only be that of a case's own test.
    if (result->stopped_compiling && !has_compiled_) {
      note_compile_failure(*result);
      return {};
    }
    has_compiled_ = true;
    grading::record(std::move(*judgement), *result, recorded);
    if (recorded.status == Verdict::accepted) {
      ++grade_.passed;
    } else {
      note_failure(recorded.status);
      is_over_ = request_.stop_at_first_failure;
    }
    return {};
  }

  Expected<Judgement> judge(const Case& given, const grading::CaseProgram& program,
                            const Result& result) {
    const bool passes_hook = hooks_.passes && hooks_.passes(given, result);
    if (result.status != Status::ok) return grading::judge_failed_run(given, result);
    if (hooks_.passes) return Judgement{passes_hook ? Verdict::accepted : Verdict::wrong_answer};
    if (program.answer_path.empty()) {
      if (checker_) return ask_checker(*checker_, given, result);
      return grading::judge_output(given, request_, result);
    }
    const auto answer = solution_.series().read_file(program.answer_path, output_limit_, stop_);
    return grading::judge_answer(given, request_, answer);
  }

  Expected<Judgement> ask_checker(Program& checker, const Case& given, const Result& result) {
    const auto checked = run_checker(checker, given, result.stdout_data);
    if (!checked) return failure(checked);
    if (grading::seems_broken(*checked)) {
      // A solution must not escape its verdict by breaking the checker. So the checker is to blame
      // only if it also breaks on the expected output.
      const auto control = run_checker(checker, given, given.expected_stdout.value_or(""));
      if (!control) return failure(control);
      if (grading::seems_broken(*control)) return grading::checker_failed(*control);
    }
    return grading::judge_by_checker(*checked);
  }

  Expected<Result> run_checker(Program& checker, const Case& given, std::string_view actual) {
    const std::string expected = given.expected_stdout.value_or("");
    const Series::Extras extras{.files = {{"input.txt", given.stdin_data},
                                          {"expected.txt", expected},
                                          {"actual.txt", actual}}};
    std::vector<std::string> paths;
    for (const Upload& file : extras.files) {
      paths.push_back(fmt::format("{}/{}", workspace_folder, file.path));
    }
    return checker.run(checker.source(), "", std::move(paths), extras, stop_);
  }

  void note_run(const Result& result) {
    grade_.runtime = result.runtime;
    if (grade_.compile_output.empty()) grade_.compile_output = result.compile_output.value_or("");
    std::vector<std::string>& warnings = grade_.warnings;
    for (const std::string& warning : result.warnings) {
      const bool is_new = std::ranges::find(warnings, warning) == warnings.end();
      if (is_new && warnings.size() < max_warnings) warnings.push_back(warning);
    }
  }

  void note_failure(Verdict verdict) {
    if (grade_.status == Verdict::accepted) grade_.status = verdict;
  }

  // This case and the later ones stay `skipped`.
  void note_compile_failure(const Result& result) {
    note_failure(Verdict::compile_error);
    is_over_ = true;
    grade_.compile_output = result.compile_output.value_or("");
    if (result.status != Status::compile_error) {
      grade_.compile_output +=
          fmt::format("mayfly: the compile step ended with {}\n", to_string(result.status));
    }
  }

  const GradeRequest& request_;
  const GradeHooks& hooks_;
  const std::stop_token stop_;
  Grade& grade_;
  const Bytes output_limit_;
  const std::string secret_ = random_hex(16);
  Program solution_;
  std::optional<Program> checker_;
  bool has_compiled_ = false;
  bool is_over_ = false;
};

// Returns a grade in which every case is `skipped`.
Grade new_grade(const GradeRequest& request) {
  Grade grade;
  grade.id = random_hex(16);
  for (const Case& given : request.cases) {
    CaseResult& result = grade.cases.emplace_back();
    result.name = given.name.empty() ? std::to_string(grade.cases.size()) : given.name;
  }
  return grade;
}

Expected<void> record_grade_start(Pipeline& pipeline, const std::string& id,
                                  const GradeRequest& request) {
  if (!pipeline.has_audit()) return {};
  return pipeline.record_start(audit::start_record(id, request, pipeline.policy()));
}

Expected<void> record_grade_end(Pipeline& pipeline, const Grade& grade, const Expected<void>& ran) {
  if (!pipeline.has_audit()) return {};
  if (ran) return pipeline.record(audit::result_record(grade));
  Result partial;
  partial.id = grade.id;
  partial.runtime = grade.runtime;
  return pipeline.record(audit::error_record(partial, ran.error()));
}

}  // namespace

Expected<Grade> grade_solution(RunnerParts parts, const GradeRequest& request,
                               const GradeHooks& hooks, const std::stop_token& stop) {
  Pipeline& pipeline = parts.pipeline;
  const PolicySpec& policy = pipeline.spec();
  const auto checked = grading::check_grade(request, policy).and_then([&] {
    return pipeline.check_files(request.solution);
  });
  if (!checked) {
    std::ignore = pipeline.record(audit::refusal_record(request.solution, checked.error()));
    return failure(checked);
  }
  Grade grade = new_grade(request);
  if (auto logged = record_grade_start(pipeline, grade.id, request); !logged)
    return failure(logged);

  grade.findings = grading::scan_grade(request, policy);
  const RunLog log = pipeline.run_log(grade.id);
  Expected<void> ran;
  if (policy.scan == ScanMode::reject && !grade.findings.empty()) {
    grade.status = Verdict::rejected;
  } else {
    ran = Grader(parts, request, hooks, stop, log, grade).run();
  }

  const Expected<void> finished = log.finish(
      ran, [&](const auto& outcome) { return record_grade_end(pipeline, grade, outcome); });
  if (!finished) return failure(finished);
  return grade;
}

}  // namespace mayfly
