#include <algorithm>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "base/write_all.hpp"
#include "cli/command.hpp"
#include "cli/lint_run.hpp"
#include "lint/report/formats.hpp"
#include "lint/team/config.hpp"

namespace mayfly::cli {
namespace {

using namespace linter;

struct LintCommandFlags {
  LintFlags run;
  std::optional<std::string> explain;
  std::string format = "text";
  std::string fail_on = "error";
  bool verbose = false;
};

Expected<int> explain_rule(const std::string& id_or_name) {
  const Rule* rule = find_rule(id_or_name);
  if (rule == nullptr) {
    return fail("usage", "there is no lint rule " + quote(id_or_name),
                "Give an id or a name from docs/lint.md.");
  }
  write_all(STDOUT_FILENO, explain(*rule));
  return 0;
}

std::string format_report(const Summary& summary, const std::string& format,
                          const TextOptions& text_options) {
  if (format == "json") return as_json(summary);
  if (format == "sarif") return as_sarif(summary);
  if (format == "github") return as_github(summary);
  return as_text(summary, text_options);
}

Expected<int> lint(const LintCommandFlags& flags) {
  if (flags.explain) return explain_rule(*flags.explain);
  if (!is_one_of(flags.format, "text json sarif github")) {
    return fail("usage", "there is no format " + quote(flags.format),
                "Use text, json, sarif or github.");
  }
  const std::optional<Severity> fail_on = parse_severity(flags.fail_on);
  if (!fail_on) {
    return fail("usage", "there is no severity " + quote(flags.fail_on),
                "Use error, warning or note.");
  }

  // The summary is static because the program exits without destroying static objects. Freeing it
  // would make a large run a twentieth slower.
  static const auto summary = run_lint(flags.run);
  if (!summary) return failure(summary);
  const TextOptions text_options{.fail_on = *fail_on, .verbose = flags.verbose};
  const std::string report = format_report(*summary, flags.format, text_options);
  // A reader that closes the pipe early, as `head` does, is no error.
  if (!write_all(STDOUT_FILENO, report) && errno != EPIPE) {
    return fail("unwritable_file", "cannot write the report: " + errno_text(errno),
                "Send it somewhere with room.");
  }
  const auto is_failure = [&](const Entry& entry) {
    return entry.finding.severity >= text_options.fail_on;
  };
  return std::ranges::any_of(summary->findings, is_failure) ? 1 : 0;
}

}  // namespace

Command lint_command() {
  const auto flags = std::make_shared<LintCommandFlags>();
  LintFlags& run = flags->run;
  Command command{
      "lint",
      "Check policies, Compose projects, Docker configurations and scripts; needs no engine",
      {values("PATH", run.paths, "Files, folders, or - for standard input"),
       flag("--running", run.running, "Check the engine's running containers"),
       value("--baseline", run.baseline, "A policy; anything looser is an error"),
       values("--service", run.services,
              "A glob of the Compose services that the baseline applies to"),
       value("--format", flags->format, "text, json, sarif or github"),
       value("--fail-on", flags->fail_on, "error, warning or note"),
       value("--explain", flags->explain, "Print a rule's page"),
       values("--compose-file", run.compose_files,
              "Merge exactly these files in order, as Compose's -f does"),
       values("--env-file", run.variables.env_files,
              "Read variables from this file, not from .env"),
       flag("--use-environment", run.variables.use_environment,
            "Read variables from this process's environment too"),
       values("--exclude", run.excludes, "A glob of files and folders to leave out"),
       value("--config", run.config, "The project's config, in place of .mayfly-lint.yaml"),
       value("--known", run.known, "A file of known findings, which do not fail"),
       value("--write-known", run.write_known, "Write the findings to this file as known"),
       flag("--verbose", flags->verbose, "Show every finding in full")},
      [flags](const auto& /*rest*/) { return lint(*flags); }};
  command.failure_code = 2;
  run.engine.add_to(command);
  return command;
}

}  // namespace mayfly::cli
