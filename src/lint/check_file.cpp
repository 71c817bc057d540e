#include "lint/check_file.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "lint/judge.hpp"
#include "lint/source_file.hpp"
#include "policy/load.hpp"

namespace mayfly::linter {
namespace {

using Kind = yaml::Node::Kind;

bool is_docker(const yaml::Node& node) {
  return yaml::find(node, "HostConfig") != nullptr ||
         (yaml::find(node, "Image") != nullptr && yaml::find(node, "Image")->kind == Kind::scalar);
}

bool is_policy(const yaml::Node& root, bool named) {
  static const std::vector<std::string> keys{"extends",    "runtime",      "user",    "limits",
                                             "filesystem", "capabilities", "network", "env",
                                             "scan",       "scan_allow",   "waive",   "languages"};
  const yaml::Node* version = yaml::find(root, "version");
  const auto known = std::ranges::count_if(
      root.entries, [](auto& entry) { return std::ranges::count(keys, entry.key->text) > 0; });
  const auto others = std::ssize(root.entries) - known - (version != nullptr ? 1 : 0);
  if (version == nullptr)
    return known > 0 && others == 0 && (named || yaml::find(root, "limits") != nullptr);
  // Other tools' files have a version too, but few of our keys; a misspelt key starts like one.
  const auto near = std::ranges::count_if(root.entries, [](auto& entry) {
    const std::string& key = entry.key->text;
    return key != "users" && nearest(key, keys).starts_with(key.substr(0, 3));
  });
  const bool ours = 2 * (near - (yaml::find(root, "env") != nullptr ? 1 : 0)) >= known + others;
  return version->text == "1" ? named || others == 0 || ours : others == 0 && (named || known > 0);
}

std::optional<Model> read_model(std::string text, const std::string& file, bool named) {
  const auto broken = [&](const Problem& problem) {
    return Model{{}, {{problem, {file, problem.at}}}};
  };
  // JSON is YAML, but for its escapes of surrogates. These keep their length, and so the columns.
  if (trim(text).find_first_of("[{") == 0) {
    for (std::size_t at = 0;
         (at = text.find('\\', at)) != std::string::npos && at + 6 <= text.size(); at += 2) {
      if (const std::string start = to_lower(text.substr(at, 4));
          start >= "\\ud8" && start <= "\\udf")
        text.replace(at, 6, "\\ufffd");
    }
  }
  const auto parsed = yaml::parse(text);
  if (!parsed) {
    const std::string lines = "\n" + text;
    const bool ours =
        contains(file.substr(file.rfind('/') + 1), "compose") ||
        (contains(lines, "\nservices:") && !contains(text, "{{") && !contains(text, "\n---")) ||
        contains(lines, "\nversion: 1\n") || contains(lines, "\nversion: 1\r") ||
        contains(text, "\"HostConfig\"");
    return named || ours ? std::optional(broken(parsed.error())) : std::nullopt;
  }
  const yaml::Node& root = **parsed;
  if (is_docker(root) || (!root.items.empty() && is_docker(*root.items.front())))
    return from_docker(root, file);
  if (const yaml::Node* services = yaml::find(root, "services");
      services != nullptr && services->kind == Kind::map) {
    const bool has_service = std::ranges::any_of(
        services->entries, [](auto& entry) { return entry.value->kind == Kind::map; });
    if (named || has_service) return from_compose(root, file);
  }
  if (!is_policy(root, named)) return std::nullopt;
  if (std::ssize(text) > max_policy_size.count)
    return broken({{}, "a policy may be at most 1MiB", "Make it smaller."});
  return from_policy(root, file);
}

// In a file that could not be parsed, no rule has looked for secrets.
bool may_show_secret(std::string_view line) {
  for (std::size_t at = 0; (at = line.find_first_of("=:", at + 1)) != std::string_view::npos;) {
    std::string_view name = line.substr(0, at).substr(at - std::min<std::size_t>(at, 40));
    if (name.ends_with('"') || name.ends_with('\'')) name.remove_suffix(1);
    if (is_secret_name(trim(name))) return true;
  }
  return has_secret_shape(line);
}

class Collector {
 public:
  Collector(const std::string& file, std::string&& text) : file_(file) {
    sources_.try_emplace(file, std::move(text));
  }

  void add(const Rule& rule, Severity severity, const Place& place, std::string message,
           std::string_view fix = {}) {
    entries_.push_back(
        {{std::string(rule.id), std::string(rule.name), severity, place.file, place.at.line,
          place.at.column, std::move(message), std::string(fix.empty() ? rule.fix : fix)},
         "",
         source(place.file).reason_to_ignore(rule, place.at.line)});
    if (rule.name == "secret-in-env") secret_lines_.insert({place.file, place.at.line});
  }

  Report report_for(const Rule& rule, const Container& container) {
    return Report([&, this](const Place& place, const std::string& message,
                            std::optional<Severity> severity) {
      add(rule, severity.value_or(container.policy ? rule.in_policy : rule.in_container), place,
          container.subject + " " + message);
    });
  }

  std::vector<Entry> finish() {
    for (const Problem& bad : source(file_).bad_ignores())
      add(*find_rule(bad_ignore_rule), Severity::warning, {file_, bad.at}, bad.message);
    const auto order = [](const Entry& entry) {
      const Finding& found = entry.finding;
      return std::tie(found.file, found.line, found.column, found.rule, found.message);
    };
    std::ranges::sort(entries_, {}, order);
    entries_.erase(std::unique(entries_.begin(), entries_.end(),
                               [&](auto& one, auto& other) { return order(one) == order(other); }),
                   entries_.end());
    for (Entry& entry : entries_) {
      const std::string_view line = source(entry.finding.file).line(entry.finding.line);
      const bool secret = secret_lines_.contains({entry.finding.file, entry.finding.line});
      if (line.size() <= 300 && !secret && !may_show_secret(line)) entry.source_line = line;
    }
    return std::move(entries_);
  }

 private:
  const SourceFile& source(const std::string& file) {
    const auto known = sources_.find(file);
    if (known != sources_.end()) return known->second;
    return sources_.try_emplace(file, decode_text(read_file(file, max_file_size).value_or("")))
        .first->second;
  }

  const std::string& file_;
  std::map<std::string, SourceFile> sources_;
  std::set<std::pair<std::string, int>> secret_lines_;
  std::vector<Entry> entries_;
};

}  // namespace

std::optional<FileReport> check_file(std::string_view bytes, const std::string& file, bool named,
                                     const LintOptions& options) {
  std::string text = decode_text(bytes);
  const auto model = read_model(text, file, named);
  if (!model) return std::nullopt;
  FileReport report;
  Collector collector(file, std::move(text));
  for (const auto& [problem, place] : model->problems)
    collector.add(*find_rule(invalid_file_rule), Severity::error, place, problem.message,
                  problem.fix);
  for (const Container& container : model->containers) {
    for (const Rule& rule : rules()) {
      if (rule.check != nullptr) rule.check(container, collector.report_for(rule, container));
    }
    const bool matched =
        container.service && std::ranges::any_of(options.services, [&](const std::string& glob) {
          return fnmatch(glob.c_str(), container.service->c_str(), 0) == 0;
        });
    report.matched_service |= matched;
    if (options.baseline && (matched || options.services.empty() || !container.service)) {
      check_baseline(container, spec_of(*options.baseline),
                     collector.report_for(*find_rule(baseline_rule), container));
    }
  }
  report.entries = collector.finish();
  return report;
}

}  // namespace mayfly::linter

mayfly::Expected<std::vector<mayfly::Finding>> mayfly::lint(std::string_view text,
                                                            const std::string& file,
                                                            const LintOptions& options) {
  if (std::ssize(text) > linter::max_file_size.count) {
    return fail("too_large", quote(file) + " is larger than " + format_size(linter::max_file_size),
                "Split it.");
  }
  auto report = linter::check_file(text, file, true, options);
  if (!report)
    return fail("nothing_to_check",
                quote(file) + " is no policy, Compose file or Docker configuration",
                "Check that it is the right file.");
  std::vector<Finding> findings;
  for (linter::Entry& entry : report->entries) {
    if (entry.ignore_reason.empty()) findings.push_back(std::move(entry.finding));
  }
  return findings;
}
