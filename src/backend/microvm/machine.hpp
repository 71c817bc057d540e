#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "plan/sandbox_spec.hpp"

/// What a microVM is like, whichever monitor runs it. These are pure functions.
namespace mayfly::microvm {

struct MachineSize {
  std::int64_t cores = 0;
  std::int64_t mebibytes = 0;
};
[[nodiscard]] MachineSize machine_size_of(const SandboxSpec& spec);

/// Returns the guest kernel's command line. `link` is wire::serial_link or wire::vsock_link.
[[nodiscard]] std::string kernel_command_line(std::string_view monitors_arguments,
                                              std::string_view link);

}  // namespace mayfly::microvm
