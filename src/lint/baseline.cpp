#include "lint/baseline.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "lint/classify.hpp"
#include "policy/image_names.hpp"
#include "policy/runtime_traits.hpp"
#include "policy/scratch_paths.hpp"

namespace mayfly::linter {
namespace {

constexpr std::size_t max_shown_list = 300;

// Each of these formats one kind of limit for a message.
using Formatter = std::string (*)(std::int64_t);
std::string as_size(std::int64_t bytes) { return format_size({bytes}); }
std::string as_count(std::int64_t count) { return std::to_string(count); }
std::string as_duration(std::int64_t millis) {
  return format_duration(std::chrono::milliseconds(millis));
}
std::string as_cpus(std::int64_t nano_cpus) {
  return fmt::format("{:g}", static_cast<double>(nano_cpus) / nano_per_cpu);
}

std::string as_list(const std::vector<std::string>& values) {
  return "[" + printable(join(values), max_shown_list) + "]";
}

bool is_listed(const std::vector<std::string>& values, std::string_view value) {
  return std::ranges::find(values, value) != values.end();
}

bool allows_host(const PolicySpec& baseline, const std::string& host, int port) {
  // A wildcard never reaches an internal address. Only a rule for that very host does.
  const Reach reach = classify_host(host);
  const bool needs_own_rule = reach == Reach::internal || reach == Reach::metadata;
  return std::ranges::any_of(baseline.network.allow, [&](const HostRule& allowed) {
    const bool host_matches = needs_own_rule ? allowed.host == host : covers_host(allowed, host);
    return host_matches && covers_port(allowed, port);
  });
}

bool allows_rule(const PolicySpec& baseline, const HostRule& rule) {
  if (rule.port) return allows_host(baseline, rule.host, *rule.port);
  // A rule without a port stands for both web ports.
  return allows_host(baseline, rule.host, 80) && allows_host(baseline, rule.host, 443);
}

bool allows_folder(const PolicySpec& baseline, const std::string& folder) {
  return std::ranges::any_of(baseline.docker.folders, [&](const std::string& allowed) {
    return is_at_or_below(folder, allowed);
  });
}

// A runtime that the baseline does not list is still no looser if it has a kernel of its own and no
// known weakness, while the baseline accepts the host's kernel.
bool is_stronger_than_baseline(const std::string& runtime, const PolicySpec& baseline) {
  const RuntimeTraits traits = traits_of(runtime);
  if (!traits.has_own_kernel() || !traits.weakness.empty()) return false;
  return std::ranges::any_of(baseline.runtimes, [](const std::string& allowed) {
    return traits_of(allowed).shares_kernel();
  });
}

std::string describe_user(const std::string& user) {
  if (user.empty()) return "unset";
  return is_root(user) ? "root" : quote(user);
}

// Compares one container with the baseline, and reports each setting that is looser.
class Comparison {
 public:
  Comparison(const Container& container, const PolicySpec& baseline, const Report& report)
      : container_(container), baseline_(baseline), report_(report) {}

  // No policy can give any of this, so all of it is looser than any baseline.
  void check_host_access() const {
    if (container_.privileged.value) {
      report_looser(container_.privileged.place, "privileged", "true", "false");
    }
    for (const auto& [right, place] : container_.step_rights) {
      // A hook that runs as root is allowed where the container itself may.
      if (right.kind == StepRight::Kind::root && baseline_.user.uid == 0) continue;
      report_looser(place, "more rights for its", right.step, "none");
    }
    for (const auto& [setting, place] : container_.unknown_settings) {
      report_looser(place, "an unknown value for", setting, "none");
    }
    report_each("a provider", container_.host_programs);
    report_each("a device", container_.devices);
    report_each("a host namespace", container_.host_namespaces);
    report_each("confinement off for", container_.unconfined);
    for (const auto& [mount, place] : container_.host_mounts) {
      report_looser(place, "a host mount", quote(mount.source), "none");
    }
    for (const auto& [volume, place] : container_.volumes) {
      if (!volume.read_only)
        report_looser(place, "a writable volume", quote(volume.source), "none");
    }
    const auto& [network, network_place] = container_.network;
    if (network != "none") {
      report_looser(network_place, "network", network.empty() ? "on" : quote(network), "none");
    }
  }

  void check_privileges() const {
    if (baseline_.filesystem.read_only && !container_.read_only.value) {
      report_looser(container_.read_only.place, "read_only", "false", "true");
    }
    if (!container_.no_new_privileges.value) {
      report_looser(container_.no_new_privileges.place, "no-new-privileges", "off", "on");
    }
    if (!container_.drops_all_capabilities.value) {
      report_looser(container_.drops_all_capabilities.place, "capabilities", "Docker's defaults",
                    as_list(baseline_.capabilities));
    }
    for (const auto& [name, place] : container_.capabilities) {
      check_listed(place, "capabilities", name, baseline_.capabilities);
    }
  }

  void check_runtimes() const {
    for (const auto& [runtime, place] : container_.runtimes) {
      if (is_stronger_than_baseline(runtime, baseline_)) continue;
      if (runtime == podman_runtime && is_listed(baseline_.runtimes, docker_runtime)) continue;
      const std::string name = runtime.empty() ? std::string(docker_runtime) : runtime;
      check_listed(place, "runtime", name, baseline_.runtimes);
    }
  }

  void check_user() const {
    const User& allowed = baseline_.user;
    if (allowed.uid == 0) return;
    const auto& [user, place] = container_.user;
    const bool may_be_root = user.empty() || contains(user, unknown_text) || is_root(user);
    const std::size_t colon = user.find(':');
    const bool has_root_group = colon != std::string::npos && is_root(user.substr(colon + 1));
    if (may_be_root || (has_root_group && allowed.gid != 0)) {
      const std::string name = allowed.uid == nobody_id ? "nobody" : std::to_string(allowed.uid);
      report_looser(place, "user", describe_user(user), name);
    }
  }

  void check_limits() const {
    const Limits& limits = baseline_.limits;
    const Filesystem& filesystem = baseline_.filesystem;
    check_limit("limits.memory", container_.memory, limits.memory.count, as_size);
    check_limit("limits.cpus", container_.nano_cpus, limits.nano_cpus, as_cpus);
    check_limit("limits.processes", container_.processes, limits.processes, as_count);
    check_limit("filesystem.shm", container_.shm, filesystem.shm.count, as_size);
    for (const auto& [tmpfs, place] : container_.tmpfs) check_tmpfs(tmpfs, place);
  }

  void check_swap() const {
    const Located<std::int64_t>& memory = container_.memory;
    const Located<std::int64_t>& total = container_.memory_and_swap;
    if (memory.value <= 0 || waives(baseline_, "swap")) return;
    if (total.value == 0) {
      report_looser(memory.place, "swap", "on", "none");
    } else if (total.value < 0 || total.value > memory.value) {
      report_looser(total.place, "swap", "on", "none");
    }
  }

  // The remaining checks cover keys that only a policy has.
  void check_policy_limits(const PolicySpec& policy) const {
    const auto check = [&](const char* key, std::int64_t value, std::int64_t maximum,
                           Formatter format) {
      if (value > maximum)
        report_looser(place_of(policy, key), key, format(value), format(maximum));
    };
    const Limits& limits = policy.limits;
    const Limits& allowed = baseline_.limits;
    check("limits.timeout", limits.timeout.count(), allowed.timeout.count(), as_duration);
    check("limits.compile_timeout", limits.compile_timeout.count(), allowed.compile_timeout.count(),
          as_duration);
    check("limits.output", limits.output.count, allowed.output.count, as_size);
    check("limits.files", limits.files.count, allowed.files.count, as_size);

    const Network& network = policy.network;
    if (network.allow.empty()) return;
    check("network.connections", network.connections, baseline_.network.connections, as_count);
    check("network.bytes", network.bytes.count, baseline_.network.bytes.count, as_size);
  }

  void check_policy_choices(const PolicySpec& policy) const {
    if (policy.scan < baseline_.scan) {
      report_looser(place_of(policy, "scan"), "scan", to_string(policy.scan),
                    to_string(baseline_.scan));
    }
    if (baseline_.scan != ScanMode::off) {
      check_subset(policy, "scan_allow", policy.scan_allow, baseline_.scan_allow);
    }
    check_subset(policy, "own_kernel", policy.own_kernel, baseline_.own_kernel);
    check_subset(policy, "waive", policy.waive, baseline_.waive);

    std::vector<std::string> allowed_languages;
    for (const auto& [name, language] : baseline_.languages) allowed_languages.push_back(name);
    for (const auto& [name, language] : policy.languages) {
      const Place place = place_of(policy, "languages." + name + ".run");
      check_listed(place, "languages", name, allowed_languages);
      const auto allowed = baseline_.languages.find(name);
      if (language.checkpoint && allowed != baseline_.languages.end() &&
          !allowed->second.checkpoint) {
        const std::string key = "languages." + name + ".checkpoint";
        report_looser(place_of(policy, key), key, "true", "false");
      }
    }
  }

  void check_allowlist(const PolicySpec& policy) const {
    for (std::size_t index = 0; index < policy.network.allow.size(); ++index) {
      const HostRule& rule = policy.network.allow[index];
      if (allows_rule(baseline_, rule)) continue;
      std::vector<std::string> allowed;
      for (const HostRule& entry : baseline_.network.allow) allowed.push_back(to_string(entry));
      report_looser(place_of_item(policy, "network.allow", index), "network.allow", to_string(rule),
                    as_list(allowed));
    }
  }

  void check_docker_socket(const PolicySpec& policy) const {
    const DockerSocket& allowed = baseline_.docker;
    for (std::size_t index = 0; index < policy.docker.images.size(); ++index) {
      const std::string& pattern = policy.docker.images[index];
      if (allows_image_pattern(baseline_, pattern)) continue;
      report_looser(place_of_item(policy, "docker.images", index), "docker.images", pattern,
                    as_list(allowed.images));
    }
    for (std::size_t index = 0; index < policy.docker.folders.size(); ++index) {
      const std::string& folder = policy.docker.folders[index];
      if (allows_folder(baseline_, folder)) continue;
      report_looser(place_of_item(policy, "docker.folders", index), "docker.folders", quote(folder),
                    as_list(allowed.folders));
    }
  }

 private:
  void check_tmpfs(const Tmpfs& tmpfs, const Place& place) const {
    const Filesystem& allowed = baseline_.filesystem;
    const Located<std::int64_t> size{tmpfs.size, place};
    const auto listed = allowed.scratch.find(tmpfs.path);
    if (listed != allowed.scratch.end()) {
      check_limit("filesystem.scratch", size, listed->second.count, as_size);
    } else if (container_.policy && container_.policy->filesystem.scratch.contains(tmpfs.path)) {
      report_looser(place, "filesystem.scratch", quote(tmpfs.path), "no such folder");
    } else if (tmpfs.path == "/tmp") {
      check_limit("filesystem.tmp", size, allowed.tmp.count, as_size);
    } else {
      check_limit("filesystem.workspace", size, allowed.workspace.count, as_size);
    }
  }

  void report_looser(const Place& place, std::string_view key, std::string_view value,
                     std::string_view allowed) const {
    report_(place, fmt::format("has {} {}, and the baseline {} has {}", key, value,
                               quote(baseline_.name), allowed));
  }

  void report_each(const char* key, const std::vector<Located<std::string>>& values) const {
    for (const auto& [value, place] : values) {
      report_looser(place, key, printable(value, max_shown_value), "none");
    }
  }

  void check_limit(const char* key, const Located<std::int64_t>& limit, std::int64_t maximum,
                   Formatter format) const {
    if (limit.value <= 0) {
      report_looser(limit.place, key, "unlimited", format(maximum));
    } else if (limit.value == unknown_limit) {
      report_looser(limit.place, key, "of unknown size", format(maximum));
    } else if (limit.value > maximum) {
      report_looser(limit.place, key, format(limit.value), format(maximum));
    }
  }

  void check_listed(const Place& place, const char* key, const std::string& value,
                    const std::vector<std::string>& allowed) const {
    if (is_listed(allowed, value)) return;
    report_looser(place, key, printable(value, max_shown_value), as_list(allowed));
  }

  void check_subset(const PolicySpec& policy, const char* key,
                    const std::vector<std::string>& values,
                    const std::vector<std::string>& allowed) const {
    for (std::size_t index = 0; index < values.size(); ++index) {
      check_listed(place_of_item(policy, key, index), key, values[index], allowed);
    }
  }

  const Container& container_;
  const PolicySpec& baseline_;
  const Report& report_;
};

}  // namespace

void check_baseline(const Container& container, const PolicySpec& baseline, const Report& report) {
  const Comparison comparison(container, baseline, report);
  comparison.check_host_access();
  comparison.check_privileges();
  comparison.check_runtimes();
  comparison.check_user();
  comparison.check_limits();
  comparison.check_swap();
  if (!container.policy) return;
  comparison.check_policy_limits(*container.policy);
  comparison.check_policy_choices(*container.policy);
  comparison.check_allowlist(*container.policy);
  comparison.check_docker_socket(*container.policy);
}

}  // namespace mayfly::linter
