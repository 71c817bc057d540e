#include <fmt/core.h>
#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <map>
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

struct Flags {
  EngineFlags engine;
  std::vector<std::string> paths;
  std::vector<std::string> services;
  std::optional<std::string> baseline;
  std::optional<std::string> explain;
  std::string format = "text";
  std::string fail_on = "error";
  bool running = false;
};

using Outcome = Expected<std::optional<FileReport>>;

Outcome check_input(const LintInput& input, const LintOptions& options) {
  const auto text = input.text ? *input.text : read_file(input.name, max_file_size);
  if (text) return check_file(*text, input.name, input.named, options);
  if (text.error().code != "too_large") return failure(text);
  if (!input.named) return std::nullopt;
  const Rule& rule = *find_rule(invalid_file_rule);
  const Finding finding{
      std::string(rule.id), std::string(rule.name), Severity::error, input.name, 1, 1,
      text.error().message, text.error().fix};
  return FileReport{{{finding, "", ""}}};
}

Expected<Summary> check_all(const std::vector<LintInput>& inputs, const LintOptions& options) {
#ifdef __GLIBC__
  // Else each thread's heap grows a page at a time, with a system call that stalls the others.
  mallopt(M_TOP_PAD, 16 * mib);
#endif
  std::vector<Outcome> outcomes(inputs.size());
  {
    std::atomic<std::size_t> next = 0;
    std::vector<std::jthread> workers(
        std::min<std::size_t>(std::max(1U, std::thread::hardware_concurrency()), inputs.size()));
    for (std::jthread& worker : workers) {
      worker = std::jthread([&] {
        for (std::size_t at = 0; (at = next++) < inputs.size();)
          outcomes[at] = check_input(inputs[at], options);
      });
    }
  }
  Summary summary;
  bool matched = options.services.empty();
  // A value in a file that others extend is found once for each of them.
  std::set<std::string_view> names;
  std::set<std::string> inherited;
  std::size_t entries = 0;
  for (std::size_t at = 0; at < inputs.size(); ++at) {
    if (!outcomes[at] || !*outcomes[at]) continue;
    names.insert(inputs[at].name);
    entries += (*outcomes[at])->entries.size();
  }
  summary.findings.reserve(entries);
  for (std::size_t at = 0; at < inputs.size(); ++at) {
    if (!outcomes[at]) return failure(outcomes[at]);
    std::optional<FileReport>& report = *outcomes[at];
    if (!report && inputs[at].named)
      tell(quote(inputs[at].name) + " is no policy, Compose file or Docker configuration; skipped");
    if (!report) continue;
    summary.checked.push_back(inputs[at].name);
    matched |= report->matched_service;
    for (Entry& entry : report->entries) {
      const Finding& found = entry.finding;
      const bool from_policy =
          found.file != inputs[at].name && found.message.starts_with("the policy");
      if (from_policy && (names.contains(found.file) || !inherited.insert(describe(found)).second))
        continue;
      (entry.ignore_reason.empty() ? summary.findings : summary.suppressed)
          .push_back(std::move(entry));
    }
  }
  if (summary.checked.empty()) {
    return fail("nothing_to_check", "found no policy, Compose file or container to check",
                "Name files or folders, - for stdin, or --running.");
  }
  if (!matched)
    return fail("nothing_to_check",
                "no Compose service matches --service " + quote(join(options.services)),
                "Check the glob.");
  return summary;
}

Expected<int> lint(const Flags& flags) {
  static const std::map<std::string, std::string (*)(const Summary&)> formats{
      {"text", as_text}, {"json", as_json}, {"sarif", as_sarif}, {"github", as_github}};
  static const std::map<std::string, Severity> levels{
      {"error", Severity::error}, {"warning", Severity::warning}, {"note", Severity::note}};
  if (flags.explain) {
    const Rule* rule = find_rule(*flags.explain);
    if (rule == nullptr)
      return fail("usage", "there is no lint rule " + quote(*flags.explain),
                  "Give an id or a name from docs/lint.md.");
    write_all(STDOUT_FILENO, explain(*rule));
    return 0;
  }
  if (!formats.contains(flags.format))
    return fail("usage", "there is no format " + quote(flags.format),
                "Use text, json, sarif or github.");
  if (!levels.contains(flags.fail_on))
    return fail("usage", "there is no severity " + quote(flags.fail_on),
                "Use error, warning or note.");
  if (!flags.services.empty() && !flags.baseline)
    return fail("usage", "--service picks what --baseline applies to", "Add --baseline.");
  LintOptions options{{}, flags.services};
  if (flags.baseline) {
    const auto baseline = Policy::load(*flags.baseline);
    if (!baseline) return failure(baseline);
    options.baseline = *baseline;
  }
  auto inputs = find_inputs(flags.paths);
  if (!inputs) return failure(inputs);
  if (flags.running) {
    const auto live = flags.engine.docker_options("lint --running").and_then(running_containers);
    if (!live) return failure(live);
    inputs->insert(inputs->end(), live->begin(), live->end());
  }
  // Static, since the program ends without freeing those, and that would take a twentieth longer.
  static const auto summary = check_all(*inputs, options);
  if (!summary) return failure(summary);
  if (!write_all(STDOUT_FILENO, formats.at(flags.format)(*summary)) && errno != EPIPE) {
    return fail("unwritable_file", "cannot write the report: " + errno_text(errno),
                "Send it somewhere with room.");
  }
  const auto fails = [&](const Entry& entry) {
    return entry.finding.severity >= levels.at(flags.fail_on);
  };
  return std::ranges::any_of(summary->findings, fails) ? 1 : 0;
}

}  // namespace

Command lint_command() {
  const auto flags = std::make_shared<Flags>();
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
