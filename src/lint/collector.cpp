#include "lint/collector.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "base/text.hpp"

namespace mayfly::linter {
namespace {

constexpr std::size_t max_shown_line = 300;

auto sort_key(const Entry& entry) {
  const Finding& finding = entry.finding;
  return std::tie(finding.file, finding.line, finding.column, finding.rule, finding.message);
}

bool is_same_place(const Place& one, const Place& other) {
  return one.at.line == other.at.line && one.at.column == other.at.column && one.file == other.file;
}

// Whether the rule reports a setting that is left out, which it places at the container's start.
bool reports_absence(const Rule& rule) {
  return !missing_setting(rule).empty() || is_one_of(rule.name, "network root-user shared-kernel");
}

// Takes the value out of a rule's message, and keeps as much of the rest as is safe.
std::string without_value(const std::string& predicate, const Rule& rule) {
  const std::size_t start = predicate.find(" '");
  // The baseline's messages have values that are not quoted.
  if (start == std::string::npos || rule.name == baseline_rule) {
    return "has a value here that is not shown, because it may hold a secret";
  }
  return predicate.substr(0, start) + " (hidden, as it may hold a secret)" +
         predicate.substr(predicate.rfind('\'') + 1);
}

}  // namespace

Collector::Collector(const Model& model, Sources& sources) : sources_(sources) {
  constexpr std::size_t usual_findings_per_container = 12;
  entries_.reserve(model.containers.size() * usual_findings_per_container);
  for (const Container& container : model.containers) {
    for (const auto& [variable, place] : container.env) {
      if (!is_secret(variable)) continue;
      secrets_.add(variable.value);
      secret_lines_.insert({place.file, place.at.line});
    }
  }
}

void Collector::add(const Rule& rule, Severity severity, const Place& place, std::string message,
                    std::string_view fix) {
  if (contains(message, "'") && shows_secret(message, place)) {
    message = "the value here cannot be used, and is not shown because it may hold a secret";
  }
  add_entry(rule, severity, place, std::move(message), fix);
}

Report Collector::report_for(const Rule& rule, const Container& container) {
  return Report([this, &rule, &container](const Place& place, std::string predicate,
                                          std::optional<Severity> severity) {
    const Severity usual = container.policy ? rule.in_policy : rule.in_container;
    add_about(container, rule, severity.value_or(usual), place, std::move(predicate));
  });
}

void Collector::add_about(const Container& container, const Rule& rule, Severity severity,
                          const Place& place, std::string predicate) {
  if (container.is_incomplete && reports_absence(rule) && is_same_place(place, container.place)) {
    return;
  }
  // These messages have no value in them, whatever the setting holds.
  const bool is_missing = !missing_setting(rule).empty();
  const bool hides_value =
      !is_missing && rule.name != secret_rule && shows_secret(predicate, place);
  if (hides_value) predicate = without_value(predicate, rule);
  Entry& entry =
      add_entry(rule, severity, place, fmt::format("{} {}", container.subject, predicate), {});

  if (container.is_started_by_script) {
    entry.finding.fix = fix_in_script(rule);
    // A command's continued lines cannot have comments.
    if (entry.ignore_reason.empty()) entry.ignore_reason = reason_to_ignore(rule, container.place);
  }
  if (is_missing && !container.policy) {
    if (last_lacking_ != &container) {
      last_lacking_ = &container;
      last_lacking_subject_ =
          std::make_shared<const Text>(Text{container.subject, container.place});
    }
    entry.lacking_container = last_lacking_subject_;
  }
}

Entry& Collector::add_entry(const Rule& rule, Severity severity, const Place& place,
                            std::string message, std::string_view fix) {
  Finding finding{.rule = std::string(rule.id),
                  .name = std::string(rule.name),
                  .severity = severity,
                  .file = place.file,
                  .line = place.at.line,
                  .column = place.at.column,
                  .message = std::move(message),
                  .fix = std::string(fix.empty() ? rule.fix : fix)};
  Entry entry{.finding = std::move(finding), .ignore_reason = reason_to_ignore(rule, place)};
  if (place.substitution) {
    if (!place.substitution->variable.empty()) entry.set_by = place.substitution;
    if (place.substitution->has_secret) secret_lines_.insert({place.file, place.at.line});
  }
  entries_.push_back(std::move(entry));
  return entries_.back();
}

bool Collector::shows_secret(const std::string& message, const Place& place) const {
  if (place.substitution && place.substitution->has_secret) return true;
  return has_secret_shape(message) || secrets_.appear_in_message(message);
}

void Collector::add_bad_ignores(const std::string& file) {
  const OpenFile* const opened = open(file);
  if (opened == nullptr) return;
  for (const Problem& problem : opened->ignores.bad_comments()) {
    add(*find_rule(bad_ignore_rule), Severity::warning, {file, problem.at}, problem.message);
  }
}

std::vector<Entry> Collector::finish() {
  std::ranges::sort(entries_, {}, [](const Entry& entry) { return sort_key(entry); });
  const auto same = [](const Entry& one, const Entry& other) {
    return sort_key(one) == sort_key(other);
  };
  entries_.erase(std::unique(entries_.begin(), entries_.end(), same), entries_.end());

  const Entry* previous = nullptr;
  for (Entry& entry : entries_) {
    const bool is_on_same_line = previous != nullptr &&
                                 previous->finding.line == entry.finding.line &&
                                 previous->finding.file == entry.finding.file;
    entry.source_line = is_on_same_line ? previous->source_line : line_to_show(entry.finding);
    previous = &entry;
  }
  return std::move(entries_);
}

// A finding can be in a policy that the checked one extends, which is then read here.
const Collector::OpenFile* Collector::open(const std::string& file) {
  const auto [known, is_new] = files_.try_emplace(file);
  std::optional<OpenFile>& opened = known->second;
  if (is_new) {
    const Expected<SourceFile*> source = sources_.read(file);
    if (source) opened.emplace(OpenFile{**source, Ignores(**source)});
  }
  return opened ? &*opened : nullptr;
}

std::string Collector::reason_to_ignore(const Rule& rule, const Place& place) {
  const OpenFile* const file = open(place.file);
  return file == nullptr ? "" : file->ignores.reason(rule, place.at.line);
}

bool Collector::has_hint_of_secret(const SourceFile& file) {
  const auto [known, is_new] = hints_of_secrets_.try_emplace(&file);
  if (is_new) known->second = file.text() && may_show_secret(*file.text());
  return known->second;
}

std::string_view Collector::line_to_show(const Finding& finding) {
  const OpenFile* const file = open(finding.file);
  if (file == nullptr || file->source.hides_lines()) return {};
  // In a file that is not understood, any line can continue a secret that starts above it.
  if (finding.name == invalid_file_rule && has_hint_of_secret(file->source)) return {};
  const std::string_view line = file->source.line(finding.line);
  if (line.size() > max_shown_line || secret_lines_.contains({finding.file, finding.line}))
    return {};
  if (may_show_secret(line) || secrets_.appear_in_line(line)) return {};
  return line;
}

}  // namespace mayfly::linter
