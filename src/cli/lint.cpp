#include <fmt/core.h>
#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <set>
#include <thread>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/finding_json.hpp"
#include "base/text.hpp"
#include "base/write_all.hpp"
#include "cli/command.hpp"
#include "cli/lint_inputs.hpp"
#include "lint/formats.hpp"

namespace mayfly::cli {
namespace {

using namespace linter;

struct LintFlags {
  EngineFlags engine;
  std::vector<std::string> paths;
  std::vector<std::string> services;
  std::optional<std::string> baseline;
  std::optional<std::string> explain;
  std::string format = "text";
  std::string fail_on = "error";
  bool running = false;
};

// An input is either unreadable, or of a kind that is not checked, or has a report.
using Outcome = Expected<std::optional<FileReport>>;

FileReport too_large_report(const std::string& file, const Error& error) {
  const Rule& rule = *find_rule(invalid_file_rule);
  const Finding finding{.rule = std::string(rule.id),
                        .name = std::string(rule.name),
                        .severity = Severity::error,
                        .file = file,
                        .message = error.message,
                        .fix = error.fix};
  FileReport report;
  report.entries.push_back({.finding = finding});
  return report;
}

Outcome check_input(const LintInput& input, const LintOptions& options) {
  if (input.text) return check_file(*input.text, input.name, input.selection, options);
  const auto bytes = read_file(input.name, max_file_size);
  if (bytes) return check_file(*bytes, input.name, input.selection, options);
  if (bytes.error().code != "too_large") return failure(bytes);
  if (input.selection == Selection::discovered) return std::nullopt;
  return too_large_report(input.name, bytes.error());
}

// Checks the inputs on all cores, and returns their outcomes in the same order.
std::vector<Outcome> check_in_parallel(const std::vector<LintInput>& inputs,
                                       const LintOptions& options) {
#ifdef __GLIBC__
  // Otherwise each thread's heap grows a page at a time, with a system call that stalls the others.
  mallopt(M_TOP_PAD, 16 * mib);
#endif
  std::vector<Outcome> outcomes(inputs.size());
  std::atomic<std::size_t> next_index = 0;
  const auto check_remaining = [&] {
    while (true) {
      const std::size_t index = next_index.fetch_add(1);
      if (index >= inputs.size()) return;
      outcomes[index] = check_input(inputs[index], options);
    }
  };
  const std::size_t cores = std::max(1U, std::thread::hardware_concurrency());
  std::vector<std::jthread> workers(std::min(cores, inputs.size()));
  for (std::jthread& worker : workers) worker = std::jthread(check_remaining);
  for (std::jthread& worker : workers) worker.join();
  return outcomes;
}

// A setting in a policy that others extend is found once for each of them. This lets it through
// only once: from the policy's own report if that is checked too, and otherwise from the first.
class InheritedFindings {
 public:
  // The name must outlive this object.
  void add_checked_file(std::string_view name) { checked_files_.insert(name); }

  bool is_repeat(const Finding& finding, const std::string& checked_file) {
    const bool is_inherited =
        finding.file != checked_file && finding.message.starts_with("the policy");
    if (!is_inherited) return false;
    if (checked_files_.contains(finding.file)) return true;
    const bool is_first = seen_.insert(describe(finding)).second;
    return !is_first;
  }

 private:
  std::set<std::string_view> checked_files_;
  std::set<std::string> seen_;
};

Expected<Summary> check_all(const std::vector<LintInput>& inputs, const LintOptions& options) {
  std::vector<Outcome> outcomes = check_in_parallel(inputs, options);
  InheritedFindings inherited;
  std::size_t entry_count = 0;
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    if (!outcomes[index]) continue;
    const std::optional<FileReport>& report = *outcomes[index];
    if (!report) continue;
    inherited.add_checked_file(inputs[index].name);
    entry_count += report->entries.size();
  }

  Summary summary;
  summary.findings.reserve(entry_count);
  bool matched_service = false;
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    if (!outcomes[index]) return failure(outcomes[index]);
    const LintInput& input = inputs[index];
    std::optional<FileReport>& report = *outcomes[index];
    if (!report) {
      if (input.selection == Selection::named) {
        print_message(quote(input.name) +
                      " is no policy, Compose file or Docker configuration; skipped");
      }
      continue;
    }
    summary.checked.push_back(input.name);
    if (report->matched_service) matched_service = true;
    for (Entry& entry : report->entries) {
      if (inherited.is_repeat(entry.finding, input.name)) continue;
      auto& list = entry.ignore_reason.empty() ? summary.findings : summary.suppressed;
      list.push_back(std::move(entry));
    }
  }

  if (summary.checked.empty()) {
    return fail("nothing_to_check", "found no policy, Compose file or container to check",
                "Name files or folders, - for stdin, or --running.");
  }
  if (!options.services.empty() && !matched_service) {
    return fail("nothing_to_check",
                "no Compose service matches --service " + quote(join(options.services)),
                "Check the glob.");
  }
  return summary;
}

Expected<int> explain_rule(const std::string& id_or_name) {
  const Rule* rule = find_rule(id_or_name);
  if (rule == nullptr) {
    return fail("usage", "there is no lint rule " + quote(id_or_name),
                "Give an id or a name from docs/lint.md.");
  }
  write_all(STDOUT_FILENO, explain(*rule));
  return 0;
}

using Formatter = std::string (*)(const Summary&);

Expected<Formatter> find_format(const std::string& name) {
  if (name == "text") return &as_text;
  if (name == "json") return &as_json;
  if (name == "sarif") return &as_sarif;
  if (name == "github") return &as_github;
  return fail("usage", "there is no format " + quote(name), "Use text, json, sarif or github.");
}

Expected<Severity> find_severity(const std::string& name) {
  for (const Severity severity : {Severity::error, Severity::warning, Severity::note}) {
    if (name == to_string(severity)) return severity;
  }
  return fail("usage", "there is no severity " + quote(name), "Use error, warning or note.");
}

Expected<LintOptions> load_options(const LintFlags& flags) {
  LintOptions options;
  options.services = flags.services;
  if (flags.baseline) {
    const auto baseline = Policy::load(*flags.baseline);
    if (!baseline) return failure(baseline);
    options.baseline = *baseline;
  } else if (!flags.services.empty()) {
    return fail("usage", "--service picks what --baseline applies to", "Add --baseline.");
  }
  return options;
}

Expected<std::vector<LintInput>> gather_inputs(const LintFlags& flags) {
  auto inputs = find_inputs(flags.paths);
  if (!inputs || !flags.running) return inputs;
  const auto engine_options = flags.engine.docker_options("lint --running");
  if (!engine_options) return failure(engine_options);
  const auto containers = running_containers(*engine_options);
  if (!containers) return failure(containers);
  inputs->insert(inputs->end(), containers->begin(), containers->end());
  return inputs;
}

Expected<int> lint(const LintFlags& flags) {
  if (flags.explain) return explain_rule(*flags.explain);
  const auto formatter = find_format(flags.format);
  if (!formatter) return failure(formatter);
  const auto fail_on = find_severity(flags.fail_on);
  if (!fail_on) return failure(fail_on);
  const auto options = load_options(flags);
  if (!options) return failure(options);
  const auto inputs = gather_inputs(flags);
  if (!inputs) return failure(inputs);

  // The summary is static because the program exits without destroying static objects. Freeing it
  // would make a large run a twentieth slower.
  static const auto summary = check_all(*inputs, *options);
  if (!summary) return failure(summary);
  const std::string report = (*formatter)(*summary);
  // A reader that closes the pipe early, as `head` does, is no error.
  if (!write_all(STDOUT_FILENO, report) && errno != EPIPE) {
    return fail("unwritable_file", "cannot write the report: " + errno_text(errno),
                "Send it somewhere with room.");
  }
  const auto is_failure = [&](const Entry& entry) { return entry.finding.severity >= *fail_on; };
  return std::ranges::any_of(summary->findings, is_failure) ? 1 : 0;
}

}  // namespace

Command lint_command() {
  const auto flags = std::make_shared<LintFlags>();
  Command command{"lint",
                  "Check policies, Compose files and Docker configurations; needs no engine",
                  {values("PATH", flags->paths, "Files, folders, or - for standard input"),
                   flag("--running", flags->running, "Check the engine's running containers"),
                   value("--baseline", flags->baseline, "A policy; anything looser is an error"),
                   values("--service", flags->services,
                          "A glob of the Compose services that the baseline applies to"),
                   value("--format", flags->format, "text, json, sarif or github"),
                   value("--fail-on", flags->fail_on, "error, warning or note"),
                   value("--explain", flags->explain, "Print a rule's page")},
                  [flags](const auto& /*rest*/) { return lint(*flags); }};
  command.failure_code = 2;
  flags->engine.add_to(command);
  return command;
}

}  // namespace mayfly::cli
