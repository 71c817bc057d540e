#include <fcntl.h>
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>
#include <cstdio>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"

namespace mayfly::cli {
namespace {

CLI::App* declare(CLI::App& app, const Command& command) {
  CLI::App* parent = &app;
  std::string name = command.name;
  if (const std::size_t space = name.find(' '); space != std::string::npos) {
    const std::string group = name.substr(0, space);
    const auto known =
        app.get_subcommands([&](const CLI::App* other) { return other->get_name() == group; });
    parent =
        known.empty()
            ? app.add_subcommand(group, "See mayfly " + group + " --help")->require_subcommand(1)
            : known.front();
    name.erase(0, space + 1);
  }
  CLI::App* declared = parent->add_subcommand(name, command.help);
  for (const Option& option : command.options) {
    const auto set = option.set;
    CLI::Option* added = nullptr;
    if (option.kind == Option::Kind::flag) {
      added = declared->add_flag_callback(
          option.name, [set] { set({}); }, option.help);
    } else {
      // The results are taken as typed: CLI11's own conversions give "{}" and "[a,b]" meanings.
      added = declared->add_option(option.name, CLI::callback_t([set](const CLI::results_t& given) {
                                     set(given);
                                     return true;
                                   }),
                                   option.help);
      added->type_name("TEXT");
      if (option.kind == Option::Kind::many) added->take_all();
      if (option.kind == Option::Kind::many && added->get_positional())
        added->expected(-1)->allow_extra_args();
    }
    if (command.reads_environment) {
      std::string variable = "MAYFLY_" + to_upper(option.name.substr(2));
      std::ranges::replace(variable, '-', '_');
      added->envname(variable);
      if (option.kind == Option::Kind::many) added->delimiter(',');
    }
  }
  return declared;
}

int report(const Error& error, bool json, int code) {
  tell(fmt::format("{}\n  fix: {}", error.message, error.fix));
  if (json) print(fmt::format("{{\"error\":{}}}", to_json(error)));
  return code;
}

int dispatch(std::vector<std::string> arguments) {
  std::vector<Command> commands{run_command(),    serve_command(),       explain_command(),
                                doctor_command(), sweep_command(),       lint_command(),
                                verify_command(), scan_command(),        schema_command(),
                                audit_command(),  image_build_command(), mcp_command()};
  for (const auto& group : {image_cache_commands(), keys_commands()})
    commands.insert(commands.end(), group.begin(), group.end());
  CLI::App app("Runs untrusted code in a sandbox that lives for one run.", "mayfly");
  app.set_version_flag("--version", "mayfly " MAYFLY_VERSION);
  app.require_subcommand(1);
  std::vector<CLI::App*> declared;
  declared.reserve(commands.size());
  for (const Command& command : commands) declared.push_back(declare(app, command));

  const auto named =
      std::ranges::find(commands, arguments.empty() ? "" : arguments.front(), &Command::name);
  const int failure_code = named == commands.end() ? own_failure : named->failure_code;
  std::vector<std::string> rest;
  if (const auto dashes = std::ranges::find(arguments, "--");
      dashes != arguments.end() && named != commands.end() && named->takes_rest) {
    rest.assign(dashes + 1, arguments.end());
    arguments.erase(dashes, arguments.end());
  }
  const bool json = std::ranges::count(arguments, "--json") > 0;
  try {
    app.parse(std::vector(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    const std::string help = named == commands.end() ? "" : named->name + " ";
    return report({"usage", printable(error.what()), fmt::format("See `mayfly {}--help`.", help)},
                  json, failure_code);
  }
  const auto chosen =
      std::ranges::find_if(declared, [](const CLI::App* one) { return one->parsed(); });
  const auto code = commands.at(static_cast<std::size_t>(chosen - declared.begin())).run(rest);
  return code ? *code : report(code.error(), json, failure_code);
}

}  // namespace
}  // namespace mayfly::cli

int main(int argc, char** argv) {
  // A closed standard stream would hand its number to an engine socket.
  for (int fd = 0; fd < 3; ++fd) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  int code = mayfly::cli::own_failure;
  try {
    code = mayfly::cli::dispatch({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    mayfly::cli::tell(mayfly::printable(error.what()));
  }
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
  // The TLS libraries' own clean-up would add milliseconds to every run.
  std::ignore = std::fflush(nullptr);
  _exit(code);
#endif
  return code;
}
