#pragma once

#include <string_view>

/// The options of the clients of Docker, Podman and nerdctl. Long names have no dashes before them.
namespace mayfly::linter::scripts {

enum class OptionKind { unknown, is_switch, takes_value };

/// Looks up an option of `run` and `create`.
[[nodiscard]] OptionKind kind_of_run_option(std::string_view name);
/// Returns the long name of a short option of `run` and `create`, or nothing.
[[nodiscard]] std::string_view long_name_of(char letter);
/// Whether an option before the subcommand, written with its dashes, takes the next word.
[[nodiscard]] bool global_option_takes_value(std::string_view option);

}  // namespace mayfly::linter::scripts
