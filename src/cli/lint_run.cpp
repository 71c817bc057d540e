#include "cli/lint_run.hpp"

#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <thread>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/lint_inputs.hpp"
#include "lint/paths.hpp"
#include "lint/team/known.hpp"

namespace mayfly::cli {
namespace {

using namespace linter;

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

// If one folder is named, the config is looked for there before the working folder.
Expected<Config> find_config(const LintFlags& flags) {
  if (flags.config) return read_config(*flags.config);
  std::error_code ignored;
  std::vector<std::string> folders;
  if (flags.paths.size() == 1 && std::filesystem::is_directory(flags.paths.front(), ignored)) {
    folders.push_back(flags.paths.front());
  }
  folders.emplace_back();
  for (const std::string& folder : folders) {
    const std::string path = path_from(folder, std::string(config_file_name));
    if (std::filesystem::is_regular_file(path, ignored)) return read_config(path);
  }
  return Config{};
}

Expected<void> check_readable(const std::vector<std::string>& files) {
  for (const std::string& file : files) {
    if (access(file.c_str(), R_OK) != 0) return unreadable(file);
  }
  return {};
}

Expected<LintInputs> gather_inputs(const LintFlags& flags, const Config& config) {
  for (const auto* files : {&flags.compose_files, &flags.variables.env_files}) {
    if (const auto readable = check_readable(*files); !readable) return failure(readable);
  }
  // A baseline covers what the project's config excludes, so those files must then be read.
  auto found = find_inputs(flags.paths, {flags.excludes, flags.baseline ? nullptr : &config});
  if (!found) return found;
  if (!flags.compose_files.empty()) {
    found->inputs.push_back(
        {.name = flags.compose_files.front(), .compose_files = flags.compose_files});
  }
  if (!flags.running) return found;
  const auto engine_options = flags.engine.docker_options("lint --running");
  if (!engine_options) return failure(engine_options);
  const auto containers = running_containers(*engine_options);
  if (!containers) return failure(containers);
  found->inputs.insert(found->inputs.end(), containers->begin(), containers->end());
  return found;
}

// Checks the inputs on all cores, and returns their reports in the same order.
Expected<std::vector<FileReport>> check_in_parallel(const std::vector<Input>& inputs,
                                                    const LintOptions& options,
                                                    const VariableSources& variables) {
#ifdef __GLIBC__
  // Otherwise each thread's heap grows a page at a time, with a system call that stalls the others.
  // This is the size of one such heap.
  mallopt(M_TOP_PAD, 64 * mib);
#endif
  std::vector<Expected<FileReport>> outcomes(inputs.size());
  std::atomic<std::size_t> next_index = 0;
  const auto check_remaining = [&] {
    while (true) {
      const std::size_t index = next_index.fetch_add(1);
      if (index >= inputs.size()) return;
      outcomes[index] = check_file(inputs[index], options, variables);
    }
  };
  const std::size_t cores = std::max(1U, std::thread::hardware_concurrency());
  std::vector<std::jthread> workers(std::min(cores, inputs.size()));
  for (std::jthread& worker : workers) worker = std::jthread(check_remaining);
  for (std::jthread& worker : workers) worker.join();

  std::vector<FileReport> reports;
  reports.reserve(outcomes.size());
  for (Expected<FileReport>& outcome : outcomes) {
    if (!outcome) return failure(outcome);
    reports.push_back(std::move(*outcome));
  }
  return reports;
}

// Of a file that the config excludes, only what the baseline enforces is kept.
void keep_only_enforced(const std::vector<Input>& inputs, const Config& config,
                        std::vector<FileReport>& reports) {
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const Input& input = inputs[index];
    if (input.text || !input.compose_files.empty() || !is_excluded_by(config, input.name)) continue;
    // The files that it includes keep reports of their own, as they do without a baseline.
    reports[index].merged_files.clear();
    std::erase_if(reports[index].entries, [](const Entry& entry) {
      return !is_enforced(entry.finding, /*has_baseline=*/true);
    });
  }
}

void tell_of_skipped_names(const std::vector<Input>& inputs, const Summary& summary) {
  for (const Input& input : inputs) {
    if (input.selection != Selection::named) continue;
    if (std::ranges::count(summary.skipped, input.name) == 0) continue;
    print_message(quote(input.name) +
                  " is no policy, Compose file or Docker configuration; skipped");
  }
}

Expected<void> require_something_checked(const Summary& summary, const LintOptions& options) {
  if (summary.checked.empty() && summary.excluded.empty() && summary.findings.empty()) {
    return fail("nothing_to_check", "found no policy, Compose file or container to check",
                "Name files or folders, - for stdin, or --running.");
  }
  if (!options.services.empty() && !summary.matched_service) {
    return fail("nothing_to_check",
                "no Compose service matches --service " + quote(join(options.services)),
                "Check the glob.");
  }
  return {};
}

Expected<void> set_known_aside(const LintFlags& flags, const Config& config, Summary& summary) {
  const bool has_baseline = flags.baseline.has_value();
  if (flags.write_known) {
    KnownFindings known(*flags.write_known);
    known.add_all(summary, has_baseline);
    known.apply(summary, has_baseline);
    return known.write();
  }
  const std::optional<std::string>& path = flags.known ? flags.known : config.known;
  if (!path) return {};
  const auto known = KnownFindings::read(*path);
  if (!known) return failure(known);
  known->apply(summary, has_baseline);
  return {};
}

}  // namespace

Expected<Summary> run_lint(const LintFlags& flags) {
  const auto options = load_options(flags);
  if (!options) return failure(options);
  const auto config = find_config(flags);
  if (!config) return failure(config);
  auto found = gather_inputs(flags, *config);
  if (!found) return failure(found);
  auto reports = check_in_parallel(found->inputs, *options, flags.variables);
  if (!reports) return failure(reports);
  if (flags.baseline) keep_only_enforced(found->inputs, *config, *reports);

  Summary summary = summarize(found->inputs, std::move(*reports));
  summary.excluded = std::move(found->excluded);
  tell_of_skipped_names(found->inputs, summary);
  if (const auto checked = require_something_checked(summary, *options); !checked) {
    return failure(checked);
  }
  apply_levels(*config, flags.baseline.has_value(), summary);
  if (const auto applied = set_known_aside(flags, *config, summary); !applied) {
    return failure(applied);
  }
  return summary;
}

}  // namespace mayfly::cli
