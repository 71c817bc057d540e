#include "backend/microvm/firecracker_config.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <vector>

#include "wire/confinement.hpp"

namespace mayfly::microvm::firecracker {
namespace {

// Firecracker refuses a machine with more.
constexpr std::int64_t max_cores = 32;
// The lower addresses are reserved. Each Firecracker has a vsock of its own, so all use this one.
constexpr int guest_vsock_address = 3;
constexpr const char* vsock_name = "vsock";
// The guest reboots through the keyboard controller. Probing that controller for devices is slow.
constexpr const char* kernel_arguments = "reboot=k i8042.noaux i8042.nomux i8042.dumbkbd";

// The keeper mounts each file at the top of the jail, under the file's own name.
std::string path_in_jail(const std::string& path) {
  return "/" / std::filesystem::path(path).filename();
}

// Returns the part of a CPU template that clears one bit of ECX in a CPUID leaf.
Json clear_feature(const char* leaf, std::size_t bit) {
  constexpr std::size_t register_bits = 32;
  std::string bits(register_bits, 'x');
  bits[register_bits - 1 - bit] = '0';
  const Json modifier{{"register", "ecx"}, {"bitmap", "0b" + bits}};
  return {{"leaf", leaf}, {"subleaf", "0x0"}, {"flags", 0}, {"modifiers", Json::array({modifier})}};
}

wire::Texts jailer_command(const Jail& jail) {
  const std::vector<wire::Texts> options{
      {"--id", jail.name},
      {"--exec-file", jail.firecracker},
      {"--uid", std::to_string(jail.user)},
      {"--gid", std::to_string(jail.user)},
      {"--chroot-base-dir", jail.folder},
      {"--new-pid-ns"},
      // The jailer starts inside the sandbox's cgroup. With version 1 and no --cgroup it stays
      // there, on any host. With version 2 it would move to a cgroup called "firecracker".
      {"--cgroup-version", "1"},
      {"--"},
      {"--no-api"},
      {"--config-file", path_in_jail(config_name)},
      // The log shares the console's stream, and a booting kernel causes many harmless warnings.
      {"--level", "Error"}};
  wire::Texts argv{jail.jailer};
  for (const wire::Texts& option : options) argv.insert(argv.end(), option.begin(), option.end());
  return argv;
}

}  // namespace

std::string frames_socket_name() { return fmt::format("{}_{}", vsock_name, wire::vsock_port); }

// There is no network interface, and so no way to the metadata service.
Json machine_config(const MachineSize& size, const BootFiles& files) {
  const Json drive{{"drive_id", "image"},
                   {"path_on_host", path_in_jail(files.disk)},
                   {"is_root_device", true},
                   {"is_read_only", true}};
  Json config;
  config["boot-source"] = {{"kernel_image_path", path_in_jail(files.kernel)},
                           {"initrd_path", path_in_jail(files.initrd)},
                           {"boot_args", kernel_command_line(kernel_arguments, wire::vsock_link)}};
  config["machine-config"] = {{"vcpu_count", std::min(size.cores, max_cores)},
                              {"mem_size_mib", size.mebibytes},
                              {"smt", false}};
  config["cpu-config"] = path_in_jail(cpu_template_name);
  config["drives"] = Json::array({drive});
  config["vsock"] = {{"guest_cid", guest_vsock_address}, {"uds_path", path_in_jail(vsock_name)}};
  return config;
}

Json cpu_template() {
  const Json no_vmx = clear_feature("0x1", 5);
  const Json no_svm = clear_feature("0x80000001", 2);
  return {{"cpuid_modifiers", Json::array({no_vmx, no_svm})}};
}

wire::Start jailer_start(const Jail& jail, const BootFiles& files) {
  const std::string program_name = std::filesystem::path(jail.firecracker).filename();
  const std::string folder = jail.folder + "/";
  return {.argv = jailer_command(jail),
          // This is where the jailer makes its root, below --chroot-base-dir.
          .jail = fmt::format("{}/{}/root", program_name, jail.name),
          .jail_files = {files.kernel, files.initrd, files.disk, folder + config_name,
                         folder + cpu_template_name, folder + frames_socket_name()}};
}

}  // namespace mayfly::microvm::firecracker
