#pragma once

#include <cstdint>
#include <string>

#include "backend/microvm/boot_files.hpp"
#include "backend/microvm/machine.hpp"
#include "base/json.hpp"
#include "wire/keeper_protocol.hpp"

/// What Firecracker and its jailer are told about one microVM. These are pure functions.
namespace mayfly::microvm::firecracker {

// These files are in the sandbox's folder, and under the same names in its jail.
constexpr const char* config_name = "config.json";
constexpr const char* cpu_template_name = "cpu.json";
/// Returns the name of the socket to which Firecracker passes the supervisor's connection.
[[nodiscard]] std::string frames_socket_name();

/// Returns the file of --config-file.
[[nodiscard]] Json machine_config(const MachineSize& size, const BootFiles& files);

/// Returns the CPU template, which keeps a guest from running virtual machines of its own.
[[nodiscard]] Json cpu_template();

/// One jail. The two programs' paths must pass through no symbolic link.
struct Jail {
  std::string jailer;
  std::string firecracker;
  std::string name;    ///< The sandbox's name.
  std::string folder;  ///< The sandbox's folder.
  std::int64_t user = 0;
};

/// Returns how the keeper starts the jailer, apart from the cgroup to join.
[[nodiscard]] wire::Start jailer_start(const Jail& jail, const BootFiles& files);

}  // namespace mayfly::microvm::firecracker
