#include <fmt/core.h>
#include <sched.h>

#include <filesystem>

#include "base/exit_code.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "batch/batch.hpp"
#include "batch/problem_set.hpp"
#include "batch/summary_report.hpp"
#include "cli/grade_forms.hpp"
#include "cli/signals.hpp"
#include "cli/status_line.hpp"

namespace mayfly::cli {
namespace {

constexpr std::int64_t max_jobs = 256;
// A server has at least this many running slots, unless it is told otherwise.
constexpr std::size_t default_server_jobs = 8;

// More jobs than cores would slow each other down, and could turn a right solution into a timeout.
std::size_t default_local_jobs() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) != 0) return 1;
  return static_cast<std::size_t>(std::min<std::int64_t>(CPU_COUNT(&cores), max_jobs));
}

Expected<std::size_t> read_jobs(const GradeFlags& flags) {
  if (!flags.jobs) return flags.server ? default_server_jobs : default_local_jobs();
  const auto jobs = parse_whole(*flags.jobs);
  if (jobs && *jobs >= 1 && *jobs <= max_jobs) return static_cast<std::size_t>(*jobs);
  return fail(
      "usage",
      fmt::format("--jobs is {}, which is not a number from 1 to {}", quote(*flags.jobs), max_jobs),
      "Give the number of lines to grade at once.");
}

Expected<std::set<std::size_t>> read_values_of_k(const GradeFlags& flags) {
  const std::string text = flags.k.value_or("1,10,100");
  std::set<std::size_t> values;
  for (const std::string_view word : split(text, ',')) {
    const auto k = parse_whole(trim(word));
    if (!k || *k < 1) {
      return fail("usage", fmt::format("--k is {}, which is not a list of counts", quote(text)),
                  "Give whole numbers of 1 or more, as in --k 1,5,10.");
    }
    values.insert(static_cast<std::size_t>(*k));
  }
  return values;
}

Expected<void> check_out_is_its_own_file(const GradeFlags& flags) {
  namespace fs = std::filesystem;
  for (const std::optional<std::string>& other : {flags.file, flags.problems, flags.audit}) {
    if (!other) continue;
    std::error_code ignored;
    if (*other != *flags.out && !fs::equivalent(*other, *flags.out, ignored)) continue;
    return fail("usage", fmt::format("--out is the same file as {}", quote(*other)),
                "Give --out a file of its own.");
  }
  return {};
}

// The grader's sandboxes are gone, and the status line is erased, when this returns.
Expected<batch::Summary> run_with_status(const GradeFlags& flags, const GradeSettings& settings,
                                         batch::BatchOptions options, const std::stop_token& stop) {
  const auto grader = make_grader(flags, settings.policy, options.jobs);
  if (!grader) return failure(grader);
  StatusLine status;
  batch::Retrier retrier(**grader, settings.retry_for,
                         [&](const Error& error) { status.note_retry(error); });
  options.on_progress = [&](const batch::Progress& progress) {
    status.update(batch::describe(progress));
  };
  options.on_failure = [&](std::size_t line, const Error& error) {
    status.note(fmt::format("{}, line {}: {}\n  fix: {}", printable(options.input), line,
                            error.message, error.fix));
  };
  return batch::run_batch(options, retrier, stop);
}

void note_early_end(const batch::Summary& summary) {
  const std::size_t verdicts = summary.tally.verdicts();
  if (verdicts == 0) return;
  print_message(fmt::format("stopped with verdicts for {} of {} lines; the same command goes on",
                            verdicts, summary.progress.lines));
}

void print_summary(const batch::Summary& summary, const batch::ReportOptions& options,
                   bool as_json) {
  if (as_json) {
    print(dump(batch::summary_json(summary, options)));
    return;
  }
  for (const std::string& line : batch::summary_report(summary, options)) print(line);
}

}  // namespace

Expected<int> grade_batch(const GradeFlags& flags, const GradeSettings& settings) {
  const auto jobs = read_jobs(flags);
  if (!jobs) return failure(jobs);
  const auto values_of_k = read_values_of_k(flags);
  if (!values_of_k) return failure(values_of_k);
  const auto separate = check_out_is_its_own_file(flags);
  if (!separate) return failure(separate);

  batch::BatchOptions options{
      .input = *flags.file, .out = *flags.out, .jobs = *jobs, .defaults = settings.fields};
  std::optional<batch::ProblemSet> problems;
  if (flags.problems) {
    auto loaded = batch::ProblemSet::load(*flags.problems);
    if (!loaded) return failure(loaded);
    problems = std::move(*loaded);
    options.read_entry = [&](const Json& sample) { return problems->read_sample(sample); };
  }

  std::stop_source stop;
  const Signals signals([&] { stop.request_stop(); });
  const auto summary = run_with_status(flags, settings, std::move(options), stop.get_token());
  if (summary && summary->stopped_by) note_early_end(*summary);
  if (signals.caught() != 0) return exit_code_for_signal(signals.caught());
  if (!summary) return failure(summary);
  if (summary->stopped_by) return Failure(*summary->stopped_by);

  const batch::ReportOptions report{.values_of_k = *values_of_k,
                                    .explains_missing_k = flags.k.has_value(),
                                    .problems = problems ? &*problems : nullptr};
  print_summary(*summary, report, flags.json);
  return summary->progress.failed == 0 ? 0 : 1;
}

}  // namespace mayfly::cli
