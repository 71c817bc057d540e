#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "policy/spec.hpp"

/// What `runtime: wasm` means for a policy's languages and a request's code.
namespace mayfly::wasi {

/// The path of the host's wasmer inside a sandbox.
constexpr const char* wasmer_path = "/opt/wasmer/bin/wasmer";
/// The path of `prologue` inside a sandbox.
constexpr const char* prologue_path = "/etc/prologue.c";
/// This code is linked into every C program. It sets the working folder, since WASI has none, and
/// flushes each line, so that a trap does not lose output.
constexpr std::string_view prologue = R"(#include <stdio.h>
#include <unistd.h>
__attribute__((constructor(101))) static void start(void) {
  chdir("/workspace");
  setvbuf(stdout, 0, _IOLBF, 0);
}
)";
/// The start of every binary module.
constexpr std::string_view magic{"\0asm", 4};

/// Under `runtime: wasm`, replaces the policy's languages with `wasm`, plus `c` if the policy has
/// it. Their commands are fixed, because any other command would be native code.
void restrict_languages(PolicySpec& policy);

/// Adds the module's variables to a run command. wasmer itself must not get them: one
/// such as LD_PRELOAD would make it run native code.
[[nodiscard]] std::vector<std::string> with_variables(std::vector<std::string> command,
                                                      const Environment& env);

/// Returns the name of a variable whose value is empty or ends in white space. wasmer would refuse
/// or trim such a value.
[[nodiscard]] std::optional<std::string> find_unpassable_variable(const Environment& env);

/// Returns the module in a request's code, which is binary, base64 or in the text format. Anything
/// else gives nothing, because wasmer would also load a package or precompiled machine code.
[[nodiscard]] std::optional<std::string> extract_module(std::string_view code);

}  // namespace mayfly::wasi
