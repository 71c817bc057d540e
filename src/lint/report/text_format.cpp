#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/finding_json.hpp"
#include "base/text.hpp"
#include "lint/report/formats.hpp"

namespace mayfly::linter {
namespace {

// Of the warnings that do not fail the run, only this many are shown.
constexpr std::size_t max_warnings_per_rule = 5;
constexpr std::size_t max_lacking_containers = 10;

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
    std::map<const Rule*, std::vector<const Entry*>> by_rule;
    std::vector<const Entry*> lacking;
    for (const Entry& entry : summary_.findings) {
      if (entry.finding.severity != severity) continue;
      if (severity == Severity::note && !fails && entry.finding.name != unchecked_rule) {
        has_left_out_ = true;
      } else if (entry.lacking_container) {
        lacking.push_back(&entry);
      } else {
        by_rule[rule_of_id_.at(entry.finding.rule)].push_back(&entry);
      }
    }
    for (const auto& [rule, entries] : by_rule) {
      write_rule(*rule, entries, fails ? entries.size() : max_warnings_per_rule);
    }
    write_lacking(lacking, fails ? lacking.size() : max_lacking_containers);
  }

  void write_rule(const Rule& rule, const std::vector<const Entry*>& entries, std::size_t limit) {
    for (const Entry* entry : std::span(entries).first(std::min(limit, entries.size()))) {
      text_.append(describe(entry->finding)).append("\n");
      note_fix(entry->finding);
    }
    if (entries.size() <= limit) return;
    write_left_out(fmt::format("{} more [{} {}]", entries.size() - limit, rule.id, rule.name));
  }

  // Writes one line for all that a container lacks.
  void write_lacking(const std::vector<const Entry*>& entries, std::size_t limit) {
    std::vector<std::vector<const Entry*>> groups;
    std::unordered_map<const Text*, std::size_t> index_of_container;
    for (const Entry* entry : entries) {
      const auto known =
          index_of_container.try_emplace(entry->lacking_container.get(), groups.size());
      const std::size_t index = known.first->second;
      if (index >= limit) continue;
      if (index == groups.size()) groups.emplace_back();
      groups[index].push_back(entry);
    }
    for (const std::vector<const Entry*>& group : groups) write_group(group);
    const std::size_t left_out = index_of_container.size() - groups.size();
    if (left_out > 0) write_left_out(fmt::format("{} more with missing hardening", left_out));
  }

  void write_group(std::vector<const Entry*> group) {
    std::ranges::sort(group, {}, [](const Entry* entry) { return entry->finding.rule; });
    std::vector<std::string> settings;
    std::vector<std::string> ids;
    for (const Entry* entry : group) {
      settings.emplace_back(missing_setting(*rule_of_id_.at(entry->finding.rule)));
      ids.push_back(entry->finding.rule);
      note_fix(entry->finding);
    }
    const auto& [subject, place] = *group.front()->lacking_container;
    fmt::format_to(std::back_inserter(text_), "{}:{}:{}: {}: {} lacks {} [{}]\n",
                   printable(place.file), place.at.line, place.at.column,
                   to_string(group.front()->finding.severity), subject,
                   as_series(std::move(settings)), join(ids, " "));
  }

  void write_left_out(const std::string& what) {
    text_.append("  and ").append(what).append("\n");
    has_left_out_ = true;
  }

  void note_fix(const Finding& finding) {
    std::string_view fix = finding.fix;
    if (fix.ends_with(socket_advice)) {
      fix.remove_suffix(socket_advice.size());
      has_socket_advice_ = true;
    }
    fixes_.insert({finding.rule, trim(fix)});
  }

  void write_fixes() {
    for (const auto& [id, fix] : fixes_) {
      fmt::format_to(std::back_inserter(text_), "fix for {} {}: {}\n", id, rule_of_id_.at(id)->name,
                     fix);
    }
    if (has_socket_advice_) text_.append("fix for scripts: ").append(socket_advice).append("\n");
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
  bool has_socket_advice_ = false;
  std::set<std::pair<std::string_view, std::string_view>> fixes_;  // Each is a rule's id and a fix.
};

}  // namespace

std::string as_text(const Summary& summary, const TextOptions& options) {
  return TextReport(summary, options).write();
}

}  // namespace mayfly::linter
