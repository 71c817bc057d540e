#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "compat/docker/body/field.hpp"
#include "container/config.hpp"
#include "policy/spec.hpp"

/// The functions that the tables name. Each reads one field into the draft.
namespace mayfly::compat::docker::body {

/// A container's settings while its body is being read. An exec uses only `config.process`.
struct Draft {
  const PolicySpec& policy;
  container::Config config{};
  std::int64_t wanted_memory = 0;
  std::int64_t cpu_period = 100'000;  ///< In microseconds.
  bool has_nano_cpus = false;
  std::set<std::string> mount_targets{};
};

// process.cpp has what runs, and how it ends.
void read_image(const Field& field, Draft& draft);
void read_command(const Field& field, Draft& draft);
void read_entrypoint(const Field& field, Draft& draft);
void read_env(const Field& field, Draft& draft);
void read_working_dir(const Field& field, Draft& draft);
void read_console_size(const Field& field, Draft& draft);
void read_labels(const Field& field, Draft& draft);
void read_stop_signal(const Field& field, Draft& draft);
void read_stop_timeout(const Field& field, Draft& draft);
void read_restart_policy(const Field& field, Draft& draft);
void read_health_check(const Field& field, Draft& draft);
void read_log_config(const Field& field, Draft& draft);
[[nodiscard]] container::TerminalSize terminal_size_of(const Field& field);

// resources.cpp has the limits.
void read_memory(const Field& field, Draft& draft);
void read_memory_swap(const Field& field, Draft& draft);
void read_nano_cpus(const Field& field, Draft& draft);
void read_cpu_period(const Field& field, Draft& draft);
void read_cpu_quota(const Field& field, Draft& draft);
void read_pids_limit(const Field& field, Draft& draft);
void read_shm_size(const Field& field, Draft& draft);
void read_ulimits(const Field& field, Draft& draft);

// mounts.cpp has binds and scratch folders.
void read_binds(const Field& field, Draft& draft);
void read_mounts(const Field& field, Draft& draft);
void read_tmpfs(const Field& field, Draft& draft);
void read_volumes(const Field& field, Draft& draft);
void read_volume_driver(const Field& field, Draft& draft);

// isolation.cpp has the user, privileges, namespaces and the network.
void read_user(const Field& field, Draft& draft);
void read_runtime(const Field& field, Draft& draft);
void read_read_only_root(const Field& field, Draft& draft);
void read_cap_add(const Field& field, Draft& draft);
void read_cap_drop(const Field& field, Draft& draft);
void read_security_options(const Field& field, Draft& draft);
void read_system_paths(const Field& field, Draft& draft);
void read_namespace_mode(const Field& field, Draft& draft);
void read_ipc_mode(const Field& field, Draft& draft);
void read_isolation(const Field& field, Draft& draft);
void read_network_mode(const Field& field, Draft& draft);
void read_network_disabled(const Field& field, Draft& draft);
void read_networking_config(const Field& field, Draft& draft);

}  // namespace mayfly::compat::docker::body
