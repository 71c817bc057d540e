#include "policy/spec.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"

namespace mayfly {

bool waives(const PolicySpec& spec, std::string_view limit) {
  return std::ranges::find(spec.waive, limit) != spec.waive.end();
}

std::string_view to_string(ScanMode mode) {
  if (mode == ScanMode::off) return "off";
  if (mode == ScanMode::warn) return "warn";
  return "reject";
}

const std::vector<std::string>& capability_names() {
  static const std::vector<std::string> names = [] {
    const auto parts = split(
        "CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP "
        "LINUX_IMMUTABLE NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER "
        "SYS_MODULE SYS_RAWIO SYS_CHROOT SYS_PTRACE SYS_PACCT SYS_ADMIN SYS_BOOT SYS_NICE "
        "SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE AUDIT_CONTROL SETFCAP "
        "MAC_OVERRIDE MAC_ADMIN SYSLOG WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON BPF "
        "CHECKPOINT_RESTORE",
        ' ');
    return std::vector<std::string>(parts.begin(), parts.end());
  }();
  return names;
}

std::string normalize_capability(std::string_view text) {
  constexpr std::string_view prefix = "CAP_";
  std::string name = to_upper(text);
  if (name.starts_with(prefix)) name.erase(0, prefix.size());
  return name;
}

std::vector<std::string> entries_of(const Environment& env) {
  std::vector<std::string> entries;
  for (const auto& [name, value] : env) entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

Environment guest_environment(const PolicySpec& spec) {
  // Python is unbuffered, so that what it has printed is not lost when it is killed.
  Environment env{{"HOME", "/home/user"}, {"LANG", "C.UTF-8"}, {"PYTHONUNBUFFERED", "1"}};
  // Without these, numeric libraries would start a thread for each of the host's cores.
  const std::int64_t cpus_rounded_up = (spec.limits.nano_cpus + nano_per_cpu - 1) / nano_per_cpu;
  for (const char* name : {"OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS",
                           "NUMEXPR_NUM_THREADS", "RAYON_NUM_THREADS", "POLARS_MAX_THREADS"}) {
    env[name] = std::to_string(cpus_rounded_up);
  }
  if (!spec.network.allow.empty()) {
    for (const char* name : {"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"})
      env[name] = "http://127.0.0.1:" + std::to_string(proxy_port);
    for (const char* name : {"NO_PROXY", "no_proxy"}) env[name] = "localhost";
    env["NODE_USE_ENV_PROXY"] = "1";
  }
  for (const auto& [name, value] : spec.env) env[name] = value;
  return env;
}

Environment image_environment(const std::vector<std::string>& entries) {
  Environment env{{"PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"},
                  {"HOSTNAME", "sandbox"}};
  for (const std::string& entry : entries) {
    const std::size_t equals = entry.find('=');
    if (equals != std::string::npos) env[entry.substr(0, equals)] = entry.substr(equals + 1);
  }
  return env;
}

bool is_variable_name(std::string_view name) {
  constexpr std::size_t max_size = 256;
  if (name.size() > max_size || !is_word(name, "_")) return false;
  const bool starts_with_digit = name.front() >= '0' && name.front() <= '9';
  return !starts_with_digit;
}

}  // namespace mayfly
