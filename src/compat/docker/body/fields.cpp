// Every field of the Docker Engine API's bodies, and how mayfly treats it. docs/docker-fields.md
// says the same for users.
#include "compat/docker/body/fields.hpp"

namespace mayfly::compat::docker::body {
namespace {

constexpr Refused no_privileges{"a sandbox is never privileged", "Leave out --privileged."};
constexpr Refused no_devices{"a sandbox has no device of the host",
                             "Leave out --device, --device-cgroup-rule and --gpus."};
constexpr Refused no_ports{"a sandbox has no port that can be reached from outside",
                           "Leave out -p and -P, and use exec or files to reach the program."};
constexpr Refused no_other_containers{"a sandbox shares nothing with another container",
                                      "Leave it out, and copy the files that are needed."};
constexpr Refused no_cgroup{"mayfly chooses a sandbox's cgroup", "Leave it out."};
constexpr Refused no_runtime_settings{"only the policy configures the runtime and its kernel",
                                      "Leave it out."};

constexpr Lowered fixed_host_name{"every sandbox has the host name 'sandbox'"};
constexpr Lowered policy_network{"a sandbox reaches only the hosts in the policy's network.allow"};
constexpr Lowered policy_cpus{"a sandbox has only a limit on its CPU time, which --cpus lowers"};
constexpr Lowered policy_memory{"a sandbox has one limit on its memory, and is killed past it"};
constexpr Lowered policy_storage{"a sandbox's storage is its scratch folders, which are in memory"};

template <bool container::Config::*setting>
void read_flag(const Field& field, Draft& draft) {
  draft.config.*setting = field.flag();
}

template <bool container::ProcessConfig::*setting>
void read_process_flag(const Field& field, Draft& draft) {
  draft.config.process.*setting = field.flag();
}

}  // namespace

using container::Config;
using container::ProcessConfig;

const Table<Draft>& container_fields() {
  static const Table<Draft> table{
      {"Image", read_image},
      {"Entrypoint", ReadEvenIfZero<Draft>{read_entrypoint}},
      {"Cmd", read_command},
      {"Env", read_env},
      {"WorkingDir", read_working_dir},
      {"User", read_user},
      {"Labels", read_labels},
      {"Tty", read_process_flag<&ProcessConfig::terminal>},
      {"AttachStdin", read_process_flag<&ProcessConfig::attach_stdin>},
      {"AttachStdout", read_process_flag<&ProcessConfig::attach_stdout>},
      {"AttachStderr", read_process_flag<&ProcessConfig::attach_stderr>},
      {"OpenStdin", read_flag<&Config::open_stdin>},
      {"StdinOnce", read_flag<&Config::stdin_once>},
      {"StopSignal", read_stop_signal},
      {"StopTimeout", ReadEvenIfZero<Draft>{read_stop_timeout}},
      {"Healthcheck", read_health_check},
      {"Volumes", read_volumes},
      {"NetworkDisabled", read_network_disabled},
      {"NetworkingConfig", read_networking_config},

      {"Hostname", fixed_host_name},
      {"Domainname", fixed_host_name},
      {"MacAddress", policy_network},
      {"ExposedPorts", Lowered{no_ports.reason}},

      // These matter only to a build, or on Windows.
      {"OnBuild", Ignored{}},
      {"Shell", Ignored{}},
      {"ArgsEscaped", Ignored{}},
      // dockerode repeats the query's parameters in the body.
      {"Name", Ignored{}},
      {"Platform", Ignored{}},
  };
  return table;
}

const Table<Draft>& host_config_fields() {
  static const Table<Draft> table{
      {"Privileged", no_privileges},
      {"CapAdd", read_cap_add},
      {"CapDrop", read_cap_drop},
      {"SecurityOpt", read_security_options},
      {"MaskedPaths", ReadEvenIfZero<Draft>{read_system_paths}},
      {"ReadonlyPaths", ReadEvenIfZero<Draft>{read_system_paths}},
      {"ReadonlyRootfs", read_read_only_root},
      {"GroupAdd", Lowered{"a sandbox's user has only the group that the policy gives it"}},
      {"Runtime", read_runtime},
      {"Isolation", read_isolation},
      {"Annotations", no_runtime_settings},
      {"Sysctls", no_runtime_settings},

      {"PidMode", read_namespace_mode},
      {"UTSMode", read_namespace_mode},
      {"UsernsMode", read_namespace_mode},
      {"CgroupnsMode", read_namespace_mode},
      {"IpcMode", read_ipc_mode},
      {"Cgroup", no_cgroup},
      {"CgroupParent", no_cgroup},

      {"Devices", no_devices},
      {"DeviceCgroupRules", no_devices},
      {"DeviceRequests", no_devices},

      {"NetworkMode", read_network_mode},
      {"PortBindings", no_ports},
      {"PublishAllPorts", no_ports},
      {"Links", no_other_containers},
      {"Dns", policy_network},
      {"DnsOptions", policy_network},
      {"DnsSearch", policy_network},
      {"ExtraHosts", policy_network},

      {"Binds", read_binds},
      {"Mounts", read_mounts},
      {"Tmpfs", read_tmpfs},
      {"ShmSize", read_shm_size},
      {"VolumeDriver", read_volume_driver},
      {"VolumesFrom", no_other_containers},
      {"StorageOpt", policy_storage},
      {"BlkioWeight", policy_storage},
      {"BlkioWeightDevice", policy_storage},
      {"BlkioDeviceReadBps", policy_storage},
      {"BlkioDeviceWriteBps", policy_storage},
      {"BlkioDeviceReadIOps", policy_storage},
      {"BlkioDeviceWriteIOps", policy_storage},
      {"IOMaximumIOps", policy_storage},
      {"IOMaximumBandwidth", policy_storage},

      // MemorySwap is compared with Memory, so it comes second.
      {"Memory", read_memory},
      {"MemorySwap", read_memory_swap},
      {"MemoryReservation", policy_memory},
      {"KernelMemory", policy_memory},
      {"KernelMemoryTCP", policy_memory},
      {"OomKillDisable", policy_memory},
      {"OomScoreAdj", policy_memory},

      // CpuQuota depends on the two rows before it.
      {"NanoCpus", read_nano_cpus},
      {"CpuPeriod", read_cpu_period},
      {"CpuQuota", read_cpu_quota},
      {"CpuShares", policy_cpus},
      {"CpusetCpus", policy_cpus},
      {"CpusetMems", policy_cpus},
      {"CpuRealtimePeriod", policy_cpus},
      {"CpuRealtimeRuntime", policy_cpus},
      {"CpuCount", policy_cpus},
      {"CpuPercent", policy_cpus},

      {"PidsLimit", read_pids_limit},
      {"Ulimits", read_ulimits},

      {"AutoRemove", read_flag<&Config::auto_remove>},
      {"ConsoleSize", read_console_size},
      {"LogConfig", read_log_config},
      {"RestartPolicy", read_restart_policy},

      {"Init", Ignored{}},              // The supervisor is always the init process.
      {"MemorySwappiness", Ignored{}},  // A sandbox has no swap.
      {"ContainerIDFile", Ignored{}},   // The client writes this file itself.
  };
  return table;
}

const Table<Draft>& exec_fields() {
  static const Table<Draft> table{
      {"Privileged", no_privileges},
      {"Cmd", read_command},
      {"Env", read_env},
      {"WorkingDir", read_working_dir},
      {"User", read_user},
      {"Tty", read_process_flag<&ProcessConfig::terminal>},
      {"ConsoleSize", read_console_size},
      {"AttachStdin", read_process_flag<&ProcessConfig::attach_stdin>},
      {"AttachStdout", read_process_flag<&ProcessConfig::attach_stdout>},
      {"AttachStderr", read_process_flag<&ProcessConfig::attach_stderr>},

      {"DetachKeys", Ignored{}},  // The docker command watches for these keys itself.
      {"Detach", Ignored{}},      // Only the exec's start decides this.
      {"Container", Ignored{}},   // docker-py repeats the id that is in the path.
  };
  return table;
}

const Table<ExecStart>& exec_start_fields() {
  static const Table<ExecStart> table{
      {"Detach", [](const Field& field, ExecStart& start) { start.detach = field.flag(); }},
      {"Tty", [](const Field& field, ExecStart& start) { start.terminal = field.flag(); }},
      {"ConsoleSize",
       [](const Field& field, ExecStart& start) { start.terminal_size = terminal_size_of(field); }},

      // dockerode sends its own options along.
      {"Hijack", Ignored{}},
      {"Stream", Ignored{}},
      {"Stdin", Ignored{}},
      {"Stdout", Ignored{}},
      {"Stderr", Ignored{}},
  };
  return table;
}

}  // namespace mayfly::compat::docker::body
