#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/finding_json.hpp"
#include "base/text.hpp"
#include "lint/report/formats.hpp"

namespace mayfly::linter {
namespace {

// Of the warnings that do not fail the run, a file shows this many for each rule.
constexpr int max_warnings_per_rule = 3;

// Appends the source line, and below it a caret that points at the column.
void append_excerpt(std::string& text, std::string line, int column) {
  constexpr std::string_view indent = "    ";
  std::ranges::replace(line, '\t', ' ');
  text.append(indent).append(printable(line)).append("\n");
  text.append(indent.size() + static_cast<std::size_t>(column) - 1, ' ').append("^\n");
}

std::string describe_origin(const Substitution& origin) {
  if (origin.file.empty()) return printable(origin.variable) + " in the environment";
  return fmt::format("{} at {}:{}", printable(origin.variable), printable(origin.file),
                     origin.at.line);
}

// Joins words as in "a, b and c".
std::string as_series(std::vector<std::string> words) {
  std::string last = std::move(words.back());
  words.pop_back();
  return words.empty() ? last : join(words) + " and " + last;
}

class TextReport {
 public:
  TextReport(const Summary& summary, const TextOptions& options)
      : summary_(summary), options_(options) {
    for (const Rule& rule : rules()) rule_of_id_.emplace(rule.id, &rule);
  }

  std::string write() {
    write_in_full(Severity::error);
    if (options_.verbose) {
      write_in_full(Severity::warning);
      write_in_full(Severity::note);
    } else {
      write_briefly(Severity::warning);
      write_briefly(Severity::note);
      write_fixes();
    }
    write_totals();
    return std::move(text_);
  }

 private:
  void write_in_full(Severity severity) {
    for (const Entry& entry : summary_.findings) {
      const Finding& finding = entry.finding;
      if (finding.severity != severity) continue;
      text_.append(describe(finding)).append("\n");
      if (!entry.source_line.empty()) append_excerpt(text_, entry.source_line, finding.column);
      if (entry.set_by) text_.append("  set by: " + describe_origin(*entry.set_by) + "\n");
      text_.append("  fix: ").append(finding.fix).append("\n");
    }
  }

  void write_briefly(Severity severity) {
    const bool fails = severity >= options_.fail_on;
    const int limit = severity == Severity::warning ? max_warnings_per_rule : 0;
    for (const Entry& entry : summary_.findings) {
      const Finding& finding = entry.finding;
      if (finding.severity != severity) continue;
      if (finding.file != file_) finish_file(severity);
      file_ = finding.file;
      const Rule& rule = *rule_of_id_.at(finding.rule);
      if (entry.lacking_container && (fails || severity == Severity::warning)) {
        add_to_group(entry);
      } else if (fails || rule.name == unchecked_rule || shown_in_file_[&rule] < limit) {
        ++shown_in_file_[&rule];
        text_.append(describe(finding)).append("\n");
        note_fix(finding);
      } else if (severity == Severity::warning) {
        ++left_out_in_file_[&rule];
      } else {
        has_left_out_ = true;
      }
    }
    finish_file(severity);
    write_groups();
  }

  void finish_file(Severity severity) {
    for (const auto& [rule, count] : left_out_in_file_) {
      fmt::format_to(std::back_inserter(text_), "{}: {}: and {} more [{} {}]\n", printable(file_),
                     to_string(severity), count, rule->id, rule->name);
      has_left_out_ = true;
    }
    shown_in_file_.clear();
    left_out_in_file_.clear();
  }

  void add_to_group(const Entry& entry) {
    const auto [known, is_new] =
        group_index_.emplace(entry.lacking_container.get(), groups_.size());
    if (is_new) groups_.emplace_back();
    groups_[known->second].push_back(&entry);
    note_fix(entry.finding);
  }

  // Writes one line for all that a container lacks.
  void write_groups() {
    for (const std::vector<const Entry*>& group : groups_) {
      std::vector<std::string> settings;
      std::vector<std::string> ids;
      for (const Entry* entry : group) {
        settings.emplace_back(missing_setting(*rule_of_id_.at(entry->finding.rule)));
        ids.push_back(entry->finding.rule);
      }
      const auto& [subject, place] = *group.front()->lacking_container;
      fmt::format_to(std::back_inserter(text_), "{}:{}:{}: {}: {} lacks {} [{}]\n",
                     printable(place.file), place.at.line, place.at.column,
                     to_string(group.front()->finding.severity), subject,
                     as_series(std::move(settings)), join(ids, " "));
    }
    groups_.clear();
    group_index_.clear();
  }

  void note_fix(const Finding& finding) { fixes_.insert({finding.rule, finding.fix}); }

  void write_fixes() {
    for (const auto& [id, fix] : fixes_) {
      fmt::format_to(std::back_inserter(text_), "fix for {} {}: {}\n", id, rule_of_id_.at(id)->name,
                     fix);
    }
    if (has_left_out_) text_ += "--verbose shows every finding.\n";
  }

  void write_totals() {
    const auto count = [&](Severity severity) {
      return std::ranges::count_if(summary_.findings, [severity](const Entry& entry) {
        return entry.finding.severity == severity;
      });
    };
    fmt::format_to(std::back_inserter(text_),
                   "files: {}, errors: {}, warnings: {}, notes: {}, ignored: {}, known: {}, "
                   "unreadable: {}, skipped: {}, excluded: {}\n",
                   summary_.checked.size(), count(Severity::error), count(Severity::warning),
                   count(Severity::note), summary_.suppressed.size(), summary_.known.size(),
                   unreadable_files(summary_).size(), summary_.skipped.size(),
                   summary_.excluded.size());
  }

  const Summary& summary_;
  const TextOptions& options_;
  std::unordered_map<std::string_view, const Rule*> rule_of_id_;
  std::string text_;
  bool has_left_out_ = false;
  std::set<std::pair<std::string_view, std::string_view>> fixes_;  // Each is a rule's id and a fix.

  std::string_view file_;  // The file whose findings are being written.
  std::map<const Rule*, int> shown_in_file_;
  std::map<const Rule*, int> left_out_in_file_;

  std::vector<std::vector<const Entry*>> groups_;  // Each has what one container lacks.
  std::unordered_map<const Text*, std::size_t> group_index_;
};

}  // namespace

std::string as_text(const Summary& summary, const TextOptions& options) {
  return TextReport(summary, options).write();
}

}  // namespace mayfly::linter
