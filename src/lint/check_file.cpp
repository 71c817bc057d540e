#include "lint/check_file.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "lint/baseline.hpp"
#include "lint/secrets.hpp"
#include "lint/source_file.hpp"

namespace mayfly::linter {
namespace {

constexpr std::size_t max_shown_line = 300;

auto sort_key(const Entry& entry) {
  const Finding& finding = entry.finding;
  return std::tie(finding.file, finding.line, finding.column, finding.rule, finding.message);
}

// Gathers one file's findings, and adds their source lines and inline ignores.
class Collector {
 public:
  Collector(const std::string& file, std::string_view bytes) : file_(file) {
    sources_.try_emplace(file, bytes);
  }

  // An empty fix stands for the rule's own.
  void add(const Rule& rule, Severity severity, const Place& place, std::string message,
           std::string_view fix = {}) {
    Finding finding{.rule = std::string(rule.id),
                    .name = std::string(rule.name),
                    .severity = severity,
                    .file = place.file,
                    .line = place.at.line,
                    .column = place.at.column,
                    .message = std::move(message),
                    .fix = std::string(fix.empty() ? rule.fix : fix)};
    std::string ignore_reason = source(place.file).reason_to_ignore(rule, place.at.line);
    entries_.push_back({.finding = std::move(finding), .ignore_reason = std::move(ignore_reason)});
    if (rule.name == secret_rule) secret_lines_.insert({place.file, place.at.line});
  }

  // Returns the callback through which a rule reports its findings about a container.
  Report report_for(const Rule& rule, const Container& container) {
    return Report([this, &rule, &container](const Place& place, const std::string& message,
                                            std::optional<Severity> severity) {
      const Severity usual = container.policy ? rule.in_policy : rule.in_container;
      add(rule, severity.value_or(usual), place, container.subject + " " + message);
    });
  }

  std::vector<Entry> finish() {
    for (const Problem& problem : source(file_).bad_ignores()) {
      add(*find_rule(bad_ignore_rule), Severity::warning, {file_, problem.at}, problem.message);
    }
    sort_and_remove_duplicates();
    for (Entry& entry : entries_) entry.source_line = line_to_show(entry.finding);
    return std::move(entries_);
  }

 private:
  // A finding can be in a file that this one extends. Such a file is read when it is first needed.
  const SourceFile& source(const std::string& file) {
    if (const auto known = sources_.find(file); known != sources_.end()) return known->second;
    const std::string bytes = read_file(file, max_file_size).value_or("");
    const auto added = sources_.try_emplace(file, bytes).first;
    return added->second;
  }

  void sort_and_remove_duplicates() {
    std::ranges::sort(entries_, {}, [](const Entry& entry) { return sort_key(entry); });
    const auto same = [](const Entry& one, const Entry& other) {
      return sort_key(one) == sort_key(other);
    };
    entries_.erase(std::unique(entries_.begin(), entries_.end(), same), entries_.end());
  }

  std::string_view line_to_show(const Finding& finding) {
    const std::string_view line = source(finding.file).line(finding.line);
    if (line.size() > max_shown_line) return {};
    if (secret_lines_.contains({finding.file, finding.line}) || may_show_secret(line)) return {};
    return line;
  }

  const std::string& file_;
  std::map<std::string, SourceFile> sources_;
  std::set<std::pair<std::string, int>> secret_lines_;  // Each is a file and a line number.
  std::vector<Entry> entries_;
};

bool matches_any_glob(const std::string& service, const std::vector<std::string>& globs) {
  return std::ranges::any_of(globs, [&](const std::string& glob) {
    return fnmatch(glob.c_str(), service.c_str(), 0) == 0;
  });
}

}  // namespace

std::optional<FileReport> check_file(std::string_view bytes, const std::string& file,
                                     Selection selection, const LintOptions& options) {
  const auto model = read_model(bytes, file, selection);
  if (!model) return std::nullopt;
  FileReport report;
  Collector collector(file, bytes);
  for (const auto& [problem, place] : model->problems) {
    collector.add(*find_rule(invalid_file_rule), Severity::error, place, problem.message,
                  problem.fix);
  }
  for (const Container& container : model->containers) {
    for (const Rule& rule : rules()) {
      if (rule.check != nullptr) rule.check(container, collector.report_for(rule, container));
    }
    // The globs choose among Compose services. The baseline applies to every other container.
    if (container.service && !options.services.empty()) {
      if (!matches_any_glob(*container.service, options.services)) continue;
      report.matched_service = true;
    }
    if (options.baseline) {
      const Report report_looser = collector.report_for(*find_rule(baseline_rule), container);
      check_baseline(container, spec_of(*options.baseline), report_looser);
    }
  }
  report.entries = collector.finish();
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
  auto report = linter::check_file(text, file, linter::Selection::named, options);
  if (!report) {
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
