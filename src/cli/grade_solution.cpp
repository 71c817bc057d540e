#include <fmt/core.h>

#include <algorithm>

#include "base/exit_code.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "batch/folder_grade.hpp"
#include "batch/grade_report.hpp"
#include "cli/grade_forms.hpp"
#include "cli/signals.hpp"
#include "cli/status_line.hpp"

namespace mayfly::cli {
namespace {

// Each part costs a compile, and is in memory several times over.
constexpr Bytes local_part_size{64 * mib};
// With JSON's escapes, this usually still fits a server's default --max-body of 32MiB.
constexpr Bytes server_part_size{24 * mib};

Expected<void> check_cases_stay_outside(const std::vector<batch::CaseFiles>& cases,
                                        const std::vector<std::string>& workspace_files) {
  for (const std::string& given : workspace_files) {
    for (const batch::CaseFiles& files : cases) {
      const bool has_answer = !files.answer.empty() && includes_file(given, files.answer);
      if (!has_answer && !includes_file(given, files.input)) continue;
      return fail("usage",
                  fmt::format("--file {} would let the solution read the files of the case {}",
                              quote(given), quote(files.name)),
                  "Name only the files that the solution needs.");
    }
  }
  return {};
}

void print_grade(const Json& grade, bool as_json) {
  if (as_json) {
    print(dump(grade));
    return;
  }
  for (const std::string& line : batch::grade_report(grade)) print(line);
}

}  // namespace

Expected<int> grade_solution(const GradeFlags& flags, const GradeSettings& settings) {
  const auto program = read_program(*flags.file, flags.language, flags, settings.policy);
  if (!program) return failure(program);
  const auto cases = batch::find_cases(*flags.cases, /*needs_answers=*/!flags.checker);
  if (!cases) return failure(cases);
  const auto hidden = check_cases_stay_outside(*cases, flags.files);
  if (!hidden) return failure(hidden);
  Json request = settings.fields;
  request.update(*program);

  std::stop_source stop;
  const Signals signals([&] { stop.request_stop(); });
  const auto grader = make_grader(flags, settings.policy, /*pool_size=*/0);
  if (!grader) return failure(grader);
  StatusLine status;
  batch::Retrier retrier(**grader, settings.retry_for,
                         [&](const Error& error) { status.note_retry(error); });
  const Bytes part_size = flags.server ? server_part_size : local_part_size;
  const auto grade =
      batch::grade_folder(std::move(request), *cases, part_size, retrier, stop.get_token());
  if (signals.caught() != 0) return exit_code_for_signal(signals.caught());
  if (!grade) return failure(grade);

  print_grade(*grade, flags.json);
  return member(*grade, "status") == "accepted" ? 0 : 1;
}

}  // namespace mayfly::cli
