#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "lint/model.hpp"
#include "lint/value.hpp"

/// Readers for the settings that Compose, Docker's API and its command line spell alike. Where
/// `unknown_text` hides what a setting allows, they add it to the container's unknown settings.
namespace mayfly::linter {

/// Notes that the value of a setting, such as "privileged", is not known.
void add_unknown(std::string_view setting, const Place& place, Container& container);
/// Reads "HOST_PATH[:PATH[:PERMISSIONS]]".
void add_device(const Text& mapping, Container& container);

/// Reads an option such as "no-new-privileges:true" or "seccomp=unconfined".
void add_security_option(const Text& option, Container& container);
void add_capability(const Text& name, Container& container);
void drop_capability(const Text& name, Container& container);
void add_capabilities(const Value& added, const Value& dropped, Container& container);
/// Notes that the container shares a namespace with the host, if the mode is "host". The name is
/// "network", "process", "IPC", "UTS", "user" or "cgroup".
void add_namespace(const Text& mode, const char* name, Container& container);
/// Reads "NAME=value".
void add_variable(const Text& entry, Container& container);
/// Reads "[[address:]host port:]container port[/protocol]", in which a port can be a range.
void add_port(const Text& mapping, Container& container);
/// Like add_port, for an address and a container's port that are written apart.
void add_port(std::string address, std::string_view container_port, const Place& place,
              Container& container);

/// Splits "[source:]target[:options]". An anonymous volume has no source.
[[nodiscard]] Mount parse_mount(std::string_view text);
/// Whether a mount's source is a path on the host, and not a volume's name.
[[nodiscard]] bool is_host_path(std::string_view source);
/// Reads "source:target:options", which is a host mount or a volume.
void add_bind(const Text& bind, Container& container);
/// Returns the paths in the container at which a host mount or a volume is mounted.
[[nodiscard]] std::set<std::string> mount_targets(const Container& container);

/// The options of a volume of Docker's local driver, which are those of mount(8).
struct DriverOptions {
  std::string type;
  std::string device;
  std::string options;  ///< The driver calls these "o".
};
/// Returns the host's paths that such a volume exposes. An ordinary or a remote volume has none.
[[nodiscard]] std::vector<std::string> host_paths_of(const DriverOptions& volume);

/// Takes mount options such as "size=64m,noexec". A read-only tmpfs is left out.
void add_tmpfs(const std::string& path, std::string_view options, const Place& place,
               Container& container);
/// Turns a CPU quota and its period, both in microseconds, into a number of CPUs. A period of 0
/// stands for Docker's default.
void set_cpu_quota(const Located<std::int64_t>& quota, std::int64_t period, Container& container);
/// Under gVisor, the guest's process limit is the nproc ulimit. Read the runtime and the limit on
/// pids before calling this.
void apply_nproc(const Located<std::int64_t>& nproc, Container& container);

}  // namespace mayfly::linter
