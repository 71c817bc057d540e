#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mayfly/error.hpp"
#include "mayfly/runner.hpp"

namespace mayfly::cli {

/// The exit code for mayfly's own failure, as opposed to the guest's.
constexpr int own_failure = 125;

/// A flag such as "--json", or a positional argument such as "FILE".
struct Option {
  std::string name;
  std::string help;
  std::function<void(const std::vector<std::string>&)> set;
  enum class Kind { flag, one, many } kind;
  /// Rewrites a value of a configuration file in that folder, if the value can have a path.
  std::function<std::string(const std::string& folder, const std::string& value)> relocate{};
};

/// These make an option that stores what is given in `target`, which must outlive the option.
[[nodiscard]] Option flag(std::string name, bool& target, std::string help);
[[nodiscard]] Option value(std::string name, std::string& target, std::string help);
[[nodiscard]] Option value(std::string name, std::optional<std::string>& target, std::string help);
[[nodiscard]] Option values(std::string name, std::vector<std::string>& target, std::string help);

/// One command. Its name may have two words, such as "keys add".
struct Command {
  std::string name;
  std::string help;
  std::vector<Option> options;
  /// Runs the command and returns the exit code. This function owns the options' targets.
  std::function<Expected<int>(const std::vector<std::string>& rest)> run;
  /// If true, the arguments after "--" are not parsed, and `run` gets them as `rest`.
  bool takes_rest = false;
  /// If true, each option can also be set as a MAYFLY_* variable.
  bool reads_environment = false;
  int failure_code = own_failure;
  /// The target of the option, if there is one, that names a file which sets the other options.
  const std::optional<std::string>* config_file = nullptr;
};

/// The flags of every command that talks to an engine.
struct EngineFlags {
  std::string engine = "docker";
  std::string timeout = "20s";
  std::string pull = "missing";

  void add_to(Command& command);
  /// Adds --pull too, for a command that runs its callers' code.
  void add_with_pull_to(Command& command);
  [[nodiscard]] Expected<RunnerOptions> options() const;
  /// Like options, but fails unless the engine is Docker. `what` names the feature that needs it.
  [[nodiscard]] Expected<RunnerOptions> docker_options(std::string_view what) const;
};

[[nodiscard]] Option policy_option(std::string& target);
/// Parses a flag's value as a time from 1ms to 24h, or fails with "usage".
[[nodiscard]] Expected<std::chrono::milliseconds> duration_flag(std::string_view name,
                                                                const std::string& text);

/// Writes a line to stdout.
void print(std::string_view line);
/// Fails if one of those lines was lost, as on a full disk.
[[nodiscard]] Expected<void> check_printed();
/// Writes "mayfly: " and a message to stderr. It escapes control characters other than newlines.
void print_message(std::string_view message);

Command run_command();
Command grade_command();
Command explain_command();
Command doctor_command();
Command sweep_command();
Command serve_command();
Command lint_command();
Command schema_command();
Command scan_command();
Command verify_command();
Command mcp_command();
Command image_build_command();
std::vector<Command> audit_commands();
std::vector<Command> image_cache_commands();
std::vector<Command> keys_commands();

}  // namespace mayfly::cli
