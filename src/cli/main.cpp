#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>
#include <cstdio>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/config_file.hpp"

namespace mayfly::cli {
namespace {

std::vector<Command> all_commands() {
  std::vector<Command> commands{run_command(),     grade_command(),       serve_command(),
                                explain_command(), doctor_command(),      sweep_command(),
                                lint_command(),    verify_command(),      scan_command(),
                                schema_command(),  image_build_command(), mcp_command()};
  for (const auto& group : {audit_commands(), image_cache_commands(), keys_commands()}) {
    commands.insert(commands.end(), group.begin(), group.end());
  }
  return commands;
}

// A group is the first word of two-word commands, such as "keys".
CLI::App* find_or_add_group(CLI::App& app, const std::string& name) {
  const auto known =
      app.get_subcommands([&](const CLI::App* other) { return other->get_name() == name; });
  if (!known.empty()) return known.front();
  CLI::App* group = app.add_subcommand(name, "See mayfly " + name + " --help");
  group->require_subcommand(1);
  return group;
}

CLI::Option* declare_option(CLI::App& command, const Option& option) {
  if (option.kind == Option::Kind::flag) {
    const auto on_flag = [set = option.set] { set({}); };
    return command.add_flag_callback(option.name, on_flag, option.help);
  }
  // The values are taken as typed, because CLI11's own conversions give "{}" and "[a,b]" meanings.
  const CLI::callback_t on_values = [set = option.set](const CLI::results_t& given) {
    set(given);
    return true;
  };
  CLI::Option* added = command.add_option(option.name, on_values, option.help);
  added->type_name("TEXT");
  if (option.kind == Option::Kind::many) {
    added->take_all();
    constexpr int one_or_more = -1;
    if (added->get_positional()) added->expected(one_or_more)->allow_extra_args();
  }
  return added;
}

// For example, "--log-level" gives "MAYFLY_LOG_LEVEL".
std::string variable_name(const Option& option) {
  std::string name = "MAYFLY_" + to_upper(option.name.substr(2));
  std::ranges::replace(name, '-', '_');
  return name;
}

CLI::App* declare_command(CLI::App& app, const Command& command) {
  const auto words = split(command.name, ' ');
  CLI::App* parent = words.size() > 1 ? find_or_add_group(app, std::string(words.front())) : &app;
  CLI::App* declared = parent->add_subcommand(std::string(words.back()), command.help);
  for (const Option& option : command.options) {
    CLI::Option* added = declare_option(*declared, option);
    if (command.reads_environment) {
      added->envname(variable_name(option));
      if (option.kind == Option::Kind::many) added->delimiter(',');
    }
  }
  return declared;
}

// Returns the one-word command that the first argument names, or nullptr.
const Command* named_command(const std::vector<Command>& commands,
                             const std::vector<std::string>& arguments) {
  if (arguments.empty()) return nullptr;
  const auto found = std::ranges::find(commands, arguments.front(), &Command::name);
  return found == commands.end() ? nullptr : &*found;
}

// Removes "--" and all that follows it from the arguments, and returns what followed it.
std::vector<std::string> take_rest(std::vector<std::string>& arguments) {
  const auto dashes = std::ranges::find(arguments, "--");
  if (dashes == arguments.end()) return {};
  std::vector<std::string> rest(dashes + 1, arguments.end());
  arguments.erase(dashes, arguments.end());
  return rest;
}

// A flag and a variable each win over the file.
Expected<void> read_config_file(const Command& command, const CLI::App& parsed) {
  if (command.config_file == nullptr || !command.config_file->has_value()) return {};
  std::set<std::string> already_set;
  for (const Option& option : command.options) {
    if (parsed.count(option.name) > 0) already_set.insert(option.name);
  }
  return apply_config_file(**command.config_file, command.options, already_set);
}

void report(const Error& error, bool as_json) {
  print_message(fmt::format("{}\n  fix: {}", error.message, error.fix));
  if (as_json) print(fmt::format("{{\"error\":{}}}", to_json(error)));
}

int dispatch(std::vector<std::string> arguments) {
  const std::vector<Command> commands = all_commands();
  CLI::App app("Runs untrusted code in a sandbox that lives for one run.", "mayfly");
  app.set_version_flag("--version", "mayfly " MAYFLY_VERSION);
  app.require_subcommand(1);
  std::vector<CLI::App*> declared;
  for (const Command& command : commands) declared.push_back(declare_command(app, command));

  // The way to report a usage error must be known before the parsing, which may fail.
  const Command* named = named_command(commands, arguments);
  const int failure_code = named != nullptr ? named->failure_code : own_failure;
  std::vector<std::string> rest;
  if (named != nullptr && named->takes_rest) rest = take_rest(arguments);
  const bool as_json = std::ranges::count(arguments, "--json") > 0;

  try {
    // CLI11 takes the arguments in reverse order.
    app.parse(std::vector(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::ParseError& error) {
    const bool asks_for_help_or_version = error.get_exit_code() == 0;
    if (asks_for_help_or_version) return app.exit(error);
    const std::string help = named != nullptr ? named->name + " --help" : "--help";
    report({"usage", printable(error.what()), fmt::format("See `mayfly {}`.", help)}, as_json);
    return failure_code;
  }

  const auto parsed =
      std::ranges::find_if(declared, [](const CLI::App* one) { return one->parsed(); });
  const Command& chosen = commands.at(static_cast<std::size_t>(parsed - declared.begin()));
  const auto code = read_config_file(chosen, **parsed).and_then([&] { return chosen.run(rest); });
  if (!code) {
    report(code.error(), as_json);
    return failure_code;
  }
  if (const auto printed = check_printed(); !printed) {
    report(printed.error(), /*as_json=*/false);
    return failure_code;
  }
  return *code;
}

}  // namespace
}  // namespace mayfly::cli

int main(int argc, char** argv) {
  // A closed standard stream would hand its number to an engine socket.
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  int code = mayfly::cli::own_failure;
  try {
    code = mayfly::cli::dispatch({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    mayfly::cli::print_message(mayfly::printable(error.what()));
  }
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
  // _exit skips the TLS libraries' own clean-up, which would add milliseconds to every run.
  std::ignore = std::fflush(nullptr);
  _exit(code);
#endif
  return code;
}
