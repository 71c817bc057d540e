#include <array>

#include "base/fail.hpp"
#include "cli/grade_forms.hpp"

namespace mayfly::cli {
namespace {

// A flag that would have no effect beside another.
struct Conflict {
  bool applies;
  std::string_view message;
  std::string_view fix;
};

Expected<void> check_grade_form(const GradeFlags& flags) {
  if (!flags.file || (!flags.cases && !flags.out)) {
    return fail("usage", "grade needs FILE, and either --cases or --out",
                "For example: `mayfly grade solution.cpp --cases tests`, or `mayfly grade "
                "requests.jsonl --out results.jsonl`.");
  }
  const bool says_how_to_judge = flags.compare || flags.tolerance || flags.checker;
  const std::array conflicts{
      Conflict{flags.cases && (flags.out || flags.problems || flags.jobs || flags.k),
               "--cases does not go with --out, --problems, --jobs or --k",
               "Those are for a batch. For one solution, --json prints the grade."},
      Conflict{flags.problems && (flags.language || says_how_to_judge),
               "--problems does not go with --language, --compare, --tolerance or --checker",
               "Leave those out, because each problem has its own language and test."},
      Conflict{flags.server && flags.audit, "--server does not go with --audit",
               "Give --audit to `mayfly serve`, which writes the log."},
      Conflict{flags.server && flags.engine.pull != "missing", "--server does not go with --pull",
               "Give --pull to `mayfly serve`, which pulls the images."}};
  for (const Conflict& conflict : conflicts) {
    if (conflict.applies) {
      return fail("usage", std::string(conflict.message), std::string(conflict.fix));
    }
  }
  return {};
}

Expected<int> grade(const GradeFlags& flags) {
  const auto form = check_grade_form(flags);
  if (!form) return failure(form);
  const auto settings = read_grade_settings(flags);
  if (!settings) return failure(settings);
  return flags.cases ? grade_solution(flags, *settings) : grade_batch(flags, *settings);
}

}  // namespace

Command grade_command() {
  const auto flags = std::make_shared<GradeFlags>();
  Command command{
      .name = "grade",
      .help = "Grade a solution on a folder of cases, or a batch of solutions",
      .options =
          {value("FILE", flags->file, "The solution, or a JSON Lines file of requests or samples"),
           value("--cases", flags->cases, "A folder with NAME.in, and NAME.out or NAME.ans"),
           value("--out", flags->out, "The results of a batch, which goes on where it stopped"),
           value("--problems", flags->problems, "The problems of HumanEval, HumanEval-X or MBPP"),
           value("--jobs", flags->jobs,
                 "How many lines to grade at once (default: the cores, or 8 with --server)"),
           value("--k", flags->k, "The values of k for pass@k (default: 1,10,100)"),
           value("--language", flags->language, "Default: by the solution's ending, else python"),
           value("--compare", flags->compare, "lines, tokens or exact (default: lines)"),
           value("--tolerance", flags->tolerance, "How far numbers may differ, such as 1e-6"),
           value("--checker", flags->checker, "A program that judges each output"),
           value("--timeout", flags->timeout, "The wall time for each case, such as 2s"),
           value("--cpu-time", flags->cpu_time, "The CPU time for each case, such as 1s"),
           value("--memory", flags->memory, "The memory for each case, such as 128MiB"),
           flag("--stop-at-first-failure", flags->stop_at_first_failure,
                "Skip a solution's other cases once one has failed"),
           values("--file", flags->files,
                  "A file or folder to put in the workspace; may be repeated"),
           value("--policy", flags->policy,
                 "A YAML file or a shipped policy; with --server, the name of one of its policies"),
           value("--server", flags->server,
                 "The URL of a mayfly server to grade on; the key is read from MAYFLY_API_KEY"),
           value("--retry-for", flags->retry_for, "How long to try again after a passing fault"),
           value("--audit", flags->audit, "An audit log to append the grades to"),
           flag("--json", flags->json, "Print the grade, or a batch's summary, as JSON")},
      .run = [flags](const auto& /*rest*/) { return grade(*flags); }};
  flags->engine.add_with_pull_to(command);
  return command;
}

}  // namespace mayfly::cli
