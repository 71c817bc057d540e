#include "batch/summary_report.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace mayfly::batch {
namespace {

constexpr std::size_t max_named_problems = 5;

// For example, this gives "1 line" or "2 lines".
std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

void add_problem_notes(std::vector<std::string>& notes, const ProblemSet& problems) {
  std::vector<std::string> names = problems.without_samples();
  const std::size_t count = names.size();
  if (count > max_named_problems) {
    names.resize(max_named_problems);
    names.emplace_back("...");
  }
  if (count > 0) {
    notes.push_back(fmt::format("pass@k leaves out {} of {} with no sample: {}",
                                counted(count, "problem"), problems.size(),
                                printable(join(names))));
  }
  if (problems.has_plus_inputs()) {
    notes.emplace_back("only each problem's test was run, and not EvalPlus's plus_input");
  }
}

// Returns what a reader must know before quoting the figures.
std::vector<std::string> notes_on(const Summary& summary, const ReportOptions& options) {
  std::vector<std::string> notes;
  const Tally& tally = summary.tally;
  if (summary.progress.failed > 0) {
    notes.push_back(
        fmt::format("these figures leave out {} with no verdict, which the same "
                    "command tries again",
                    counted(summary.progress.failed, "line")));
  }
  if (tally.tasks() > 0 && tally.verdicts_without_task() > 0) {
    notes.push_back(fmt::format("pass@k leaves out {} with no task_id",
                                counted(tally.verdicts_without_task(), "line")));
  }
  for (const std::size_t k : options.values_of_k) {
    if (!options.explains_missing_k || tally.pass_at(k)) continue;
    notes.push_back(
        fmt::format("pass@{} needs a task_id, and {} for every task", k, counted(k, "verdict")));
  }
  if (options.problems != nullptr) add_problem_notes(notes, *options.problems);
  if (summary.unused_results > 0) {
    notes.push_back(fmt::format("--out also holds {} for no line of this input, not counted here",
                                counted(summary.unused_results, "result")));
  }
  return notes;
}

}  // namespace

std::vector<std::string> summary_report(const Summary& summary, const ReportOptions& options) {
  const Progress& progress = summary.progress;
  const Tally& tally = summary.tally;
  const double seconds = std::chrono::duration<double>(progress.grading_time).count();
  std::string heading =
      fmt::format("graded {} in {:.1f}s", counted(progress.graded, "line"), seconds);
  if (progress.resumed > 0) heading += fmt::format(", and {} in earlier runs", progress.resumed);

  std::vector<std::string> report{heading};
  for (const auto& [status, count] : tally.statuses()) {
    report.push_back(fmt::format("  {:<14}{:>8}", printable(status), count));
  }
  if (progress.failed > 0) {
    report.push_back(fmt::format("  {:<14}{:>8}", "no verdict", progress.failed));
  }
  for (const std::size_t k : options.values_of_k) {
    const auto estimate = tally.pass_at(k);
    if (!estimate) continue;
    report.push_back(
        fmt::format("pass@{}: {:.4f} over {}", k, *estimate, counted(tally.tasks(), "task")));
  }
  for (const std::string& note : notes_on(summary, options)) report.push_back("note: " + note);
  return report;
}

Json summary_json(const Summary& summary, const ReportOptions& options) {
  Json estimates = Json::object();
  for (const std::size_t k : options.values_of_k) {
    const auto estimate = summary.tally.pass_at(k);
    if (estimate) estimates[std::to_string(k)] = *estimate;
  }
  return {{"lines", summary.progress.lines},
          {"graded", summary.progress.graded},
          {"resumed", summary.progress.resumed},
          {"without_verdict", summary.progress.failed},
          {"grading_ms", summary.progress.grading_time.count()},
          {"statuses", summary.tally.statuses()},
          {"tasks", summary.tally.tasks()},
          {"pass_at_k", std::move(estimates)},
          {"notes", notes_on(summary, options)}};
}

}  // namespace mayfly::batch
