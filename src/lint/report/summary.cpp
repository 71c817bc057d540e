#include "lint/report/summary.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "lint/compose/default_files.hpp"
#include "lint/paths.hpp"
#include "lint/rules.hpp"

namespace mayfly::linter {
namespace {

// Which inputs lead to which files. Every path in it is normal.
class Overlaps {
 public:
  Overlaps(const std::vector<Input>& inputs, const std::vector<FileReport>& reports) {
    std::unordered_set<std::string> input_names;
    for (std::size_t index = 0; index < inputs.size(); ++index) {
      const std::string& name = inputs[index].name;
      names_.push_back(normal_path(name));
      if (!input_names.insert(names_.back()).second) shared_files_.insert(names_.back());
      for (const std::string& file : reports[index].merged_files) {
        if (file == name) continue;
        const std::string path = normal_path(file);
        merged_by_[path].insert(names_.back());
        shared_files_.insert(path);
      }
      for (const Entry& entry : reports[index].entries) {
        if (entry.finding.file != name) shared_files_.insert(normal_path(entry.finding.file));
      }
    }
  }

  [[nodiscard]] const std::string& name(std::size_t index) const { return names_[index]; }
  [[nodiscard]] bool is_shared(const std::string& path) const {
    return shared_files_.contains(path);
  }
  [[nodiscard]] bool is_merged(const std::string& path) const { return merged_by_.contains(path); }

  // Whether the project of an input beside or above this file holds it, while this file's project
  // does not hold that one. Alone, it would be judged without that project's variables and
  // overrides. A project elsewhere, such as one for tests, only borrows the file.
  [[nodiscard]] bool is_part_of_another(const std::string& path) const {
    const auto wholes = merged_by_.find(path);
    if (wholes == merged_by_.end()) return false;
    return std::ranges::any_of(wholes->second, [&](const std::string& whole) {
      if (relative_to(folder_of(whole), path).starts_with("../")) return false;
      const auto others = merged_by_.find(whole);
      return others == merged_by_.end() || !others->second.contains(path);
    });
  }

 private:
  std::vector<std::string> names_;
  std::unordered_set<std::string> shared_files_;  // More than one input can have findings in these.
  std::unordered_map<std::string, std::set<std::string>> merged_by_;
};

class SummaryBuilder {
 public:
  explicit SummaryBuilder(const Overlaps& overlaps) : overlaps_(overlaps) {}

  void add(const Input& input, const std::string& path, FileReport& report) {
    if (report.outcome == Reading::Outcome::unrelated) return;
    if (report.outcome == Reading::Outcome::foreign) {
      if (!overlaps_.is_merged(path)) summary_.skipped.push_back(input.name);
      return;
    }
    // Compose starts a file with a default name when it is run beside it, whoever includes it too.
    const bool is_own_project = has_default_compose_name(path) || !input.compose_files.empty();
    const bool is_compose = !report.merged_files.empty();
    if (is_compose && !is_own_project && overlaps_.is_part_of_another(path)) return;

    if (!input.unentered) add_checked(input.name, path);
    for (const std::string& file : report.merged_files) {
      if (file != input.name) add_checked(file, normal_path(file));
    }
    if (report.matched_service) summary_.matched_service = true;
    const bool is_shared = overlaps_.is_shared(path);
    for (Entry& entry : report.entries) {
      const bool may_repeat = is_shared || entry.finding.file != input.name;
      if (may_repeat && !is_first(entry.finding)) continue;
      auto& list = entry.ignore_reason.empty() ? summary_.findings : summary_.suppressed;
      list.push_back(std::move(entry));
    }
  }

  void reserve(std::size_t entry_count) { summary_.findings.reserve(entry_count); }
  Summary take() { return std::move(summary_); }

 private:
  void add_checked(const std::string& name, const std::string& path) {
    if (checked_.insert(path).second) summary_.checked.push_back(name);
  }

  bool is_first(const Finding& finding) {
    return seen_
        .insert(fmt::format("{}:{}:{}:{}:{}", normal_path(finding.file), finding.line,
                            finding.column, finding.rule, finding.message))
        .second;
  }

  const Overlaps& overlaps_;
  Summary summary_;
  std::unordered_set<std::string> checked_;
  std::unordered_set<std::string> seen_;
};

}  // namespace

Summary summarize(const std::vector<Input>& inputs, std::vector<FileReport> reports) {
  const Overlaps overlaps(inputs, reports);
  SummaryBuilder builder(overlaps);
  std::size_t entry_count = 0;
  for (const FileReport& report : reports) entry_count += report.entries.size();
  builder.reserve(entry_count);
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    builder.add(inputs[index], overlaps.name(index), reports[index]);
  }
  return builder.take();
}

std::vector<std::string> unreadable_files(const Summary& summary) {
  std::set<std::string> files;
  for (const auto* entries : {&summary.findings, &summary.suppressed, &summary.known}) {
    for (const Entry& entry : *entries) {
      if (entry.finding.name == invalid_file_rule) files.insert(entry.finding.file);
    }
  }
  return {files.begin(), files.end()};
}

}  // namespace mayfly::linter
