#pragma once

#include <optional>

#include "policy/spec.hpp"

/// What `runtime: wasm` means for a policy's languages and a request's code.
namespace mayfly::wasi {

/// Where a sandbox has the host's wasmer.
constexpr const char* wasmer_path = "/opt/wasmer/bin/wasmer";
/// And where it has the C that is linked into each C program.
constexpr const char* prologue_path = "/etc/prologue.c";
/// WASI has no working folder of its own. Lines leave at once, so that a trap does not lose them.
constexpr std::string_view prologue = R"(#include <stdio.h>
#include <unistd.h>
__attribute__((constructor(101))) static void start(void) {
  chdir("/workspace");
  setvbuf(stdout, 0, _IOLBF, 0);
}
)";
/// The start of every binary module.
constexpr std::string_view magic{"\0asm", 4};

/// Under `runtime: wasm`, leaves the policy only `wasm`, and `c` if it has that. Their commands are
/// fixed, since any other would be native code.
void settle_languages(PolicySpec& policy);

/// A language's run command, with variables for the module. wasmer itself must not get them: one
/// such as LD_PRELOAD would make it run native code.
[[nodiscard]] std::vector<std::string> with_variables(std::vector<std::string> command,
                                                      const Environment& env);

/// The name of a variable that wasmer would refuse or cut, as it is empty or ends in white space.
[[nodiscard]] std::optional<std::string> unfit_variable(const Environment& env);

/// The module in a request's code: binary, the base64 of that, or text. None for anything else,
/// since wasmer would also load a package or precompiled machine code.
[[nodiscard]] std::optional<std::string> module_in(std::string_view code);

}  // namespace mayfly::wasi
