#include "container/blueprint.hpp"

#include <utility>

#include "base/fail.hpp"
#include "container/clean_path.hpp"
#include "request/names.hpp"
#include "runner/command_line.hpp"

namespace mayfly::container {
namespace {

Expected<ProcessPlan> plan_process(std::vector<std::string> command, const ProcessConfig& config,
                                   Environment env, const PolicySpec& policy) {
  if (command.empty()) {
    return fail("invalid_request", "no command specified",
                "Give a command, or use an image that has one.");
  }
  auto findings = scan_command(command, policy);
  if (!findings) return failure(findings);
  if (config.terminal) env.try_emplace("TERM", "xterm");
  for (const std::string& entry : config.env) {
    const std::size_t equals = entry.find('=');
    env[entry.substr(0, equals)] = entry.substr(equals + 1);
  }
  return ProcessPlan{.command = std::move(command),
                     .env = std::move(env),
                     .directory = config.directory,
                     .terminal = config.terminal,
                     .terminal_size = config.terminal_size,
                     .findings = std::move(*findings),
                     .warnings = config.warnings};
}

}  // namespace

service::Key key_of(const Peer& peer) {
  const std::string name = caller_name_of(peer.uid);
  // The id of an API key never has this form.
  return {.name = name, .id = name};
}

void apply_image_defaults(Config& config, const ImageInfo& image) {
  ProcessConfig& process = config.process;
  // A client's own entry point drops the image's command too.
  if (!config.entrypoint && process.command.empty()) process.command = image.command;
  if (!config.entrypoint) config.entrypoint = image.entrypoint;
  if (process.directory.empty()) process.directory = clean_path(image.directory);
}

Expected<ProcessPlan> plan_main_process(const Config& config, const PolicySpec& policy) {
  std::vector<std::string> command = config.entrypoint.value_or(std::vector<std::string>());
  command.insert(command.end(), config.process.command.begin(), config.process.command.end());
  auto plan = plan_process(std::move(command), config.process, {}, policy);
  if (plan) plan->keeps_stdin_open = config.open_stdin;
  return plan;
}

Expected<ProcessPlan> plan_exec(const ProcessConfig& exec, const ProcessPlan& main,
                                const PolicySpec& policy) {
  auto plan = plan_process(exec.command, exec, main.env, policy);
  if (!plan) return plan;
  if (plan->directory.empty()) plan->directory = main.directory;
  plan->keeps_stdin_open = exec.attach_stdin;
  return plan;
}

}  // namespace mayfly::container
