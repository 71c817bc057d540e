#include "lint/check_file.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "lint/baseline.hpp"
#include "lint/collector.hpp"

namespace mayfly::linter {
namespace {

bool matches_any_glob(const std::string& service, const std::vector<std::string>& globs) {
  return std::ranges::any_of(globs, [&](const std::string& glob) {
    return fnmatch(glob.c_str(), service.c_str(), 0) == 0;
  });
}

void report_unread_parts(const Model& model, const LintOptions& options, Collector& collector) {
  for (const auto& [problem, place] : model.problems) {
    collector.add(*find_rule(invalid_file_rule), Severity::error, place, problem.message,
                  problem.fix);
  }
  for (const auto& [part, place] : model.unchecked) {
    const Severity severity = part.may_hold_settings ? Severity::warning : Severity::note;
    collector.add(*find_rule(unchecked_rule), severity, place, part.message, part.fix);
    if (!options.baseline || !part.may_hold_settings) continue;
    collector.add(*find_rule(baseline_rule), Severity::error, place,
                  "what is not checked here can be looser than the baseline", part.fix);
  }
}

}  // namespace

Expected<FileReport> check_file(const Input& input, const LintOptions& options,
                                const VariableSources& variables) {
  Sources sources;
  Expected<Reading> reading = read_model(input, variables, sources);
  if (!reading) return failure(reading);
  FileReport report{.outcome = reading->outcome};
  if (report.outcome != Reading::Outcome::checked) return report;

  const Model& model = reading->model;
  Collector collector(model, sources);
  report_unread_parts(model, options, collector);
  for (const Container& container : model.containers) {
    for (const Rule& rule : rules()) {
      if (rule.check != nullptr) rule.check(container, collector.report_for(rule, container));
    }
    if (!options.baseline) continue;
    // The globs choose among what Compose and scripts start. The baseline applies to all else.
    if (!options.services.empty() && (container.service || container.is_started_by_script)) {
      const std::string name = container.service.value_or(container.name_in_script);
      if (!matches_any_glob(name, options.services)) continue;
      report.matched_service = true;
    }
    const Report report_looser = collector.report_for(*find_rule(baseline_rule), container);
    check_baseline(container, spec_of(*options.baseline), report_looser);
  }

  const std::set<std::string> merged_files(model.merged_files.begin(), model.merged_files.end());
  if (merged_files.empty()) collector.add_bad_ignores(input.name);
  for (const std::string& file : merged_files) collector.add_bad_ignores(file);
  report.entries = collector.finish();
  report.merged_files.assign(merged_files.begin(), merged_files.end());
  return report;
}

}  // namespace mayfly::linter

namespace mayfly {

Expected<std::vector<Finding>> lint(std::string_view text, const std::string& file,
                                    const LintOptions& options) {
  if (std::ssize(text) > linter::max_file_size.count) {
    return fail("too_large", quote(file) + " is larger than " + format_size(linter::max_file_size),
                "Split it.");
  }
  auto report = linter::check_file({.name = file, .text = std::string(text)}, options);
  if (!report) return failure(report);
  if (report->outcome != linter::Reading::Outcome::checked) {
    return fail("nothing_to_check",
                quote(file) + " is no policy, Compose file or Docker configuration",
                "Check that it is the right file.");
  }
  std::vector<Finding> findings;
  for (linter::Entry& entry : report->entries) {
    if (entry.ignore_reason.empty()) findings.push_back(std::move(entry.finding));
  }
  return findings;
}

}  // namespace mayfly
