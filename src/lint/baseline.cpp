#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "lint/judge.hpp"
#include "lint/rules.hpp"
#include "policy/runtime_traits.hpp"

namespace mayfly::linter {
namespace {

bool covers(const HostRule& wide, const HostRule& rule) {
  // A wildcard never reaches an internal address: only listing that very one does.
  const Reach reach = judge_host(rule.host);
  const bool internal = reach == Reach::internal || reach == Reach::metadata;
  return (internal ? wide.host == rule.host : covers_host(wide, rule.host)) &&
         covers_port(wide, rule.port.value_or(0));
}

class Comparison {
 public:
  Comparison(const Container& container, const PolicySpec& baseline, const Report& report)
      : container_(container), baseline_(baseline), report_(report) {}

  void isolation() const {
    const auto forbid = [&](const char* key, const std::vector<Set<std::string>>& values) {
      for (const auto& [value, place] : values) looser(place, key, printable(value, 200), "none");
    };
    if (container_.privileged.value)
      looser(container_.privileged.place, "privileged", "true", "false");
    forbid("a device", container_.devices);
    forbid("a host namespace", container_.host_namespaces);
    forbid("confinement off for", container_.unconfined);
    for (const auto& [mount, place] : container_.host_mounts)
      looser(place, "a host mount", quote(mount.source), "none");
    for (const auto& [volume, place] : container_.volumes) {
      if (!volume.read_only) looser(place, "a writable volume", quote(volume.source), "none");
    }
    if (const auto& [mode, place] = container_.network; mode != "none")
      looser(place, "network", mode.empty() ? "on" : quote(mode), "none");
    if (baseline_.filesystem.read_only && !container_.read_only.value)
      looser(container_.read_only.place, "read_only", "false", "true");
    if (!container_.no_new_privileges.value)
      looser(container_.no_new_privileges.place, "no-new-privileges", "off", "on");
    if (!container_.drops_all.value)
      looser(container_.drops_all.place, "capabilities", "Docker's defaults",
             list(baseline_.capabilities));
    for (const auto& [name, place] : container_.capabilities)
      subset(place, "capabilities", name, baseline_.capabilities);
    for (const auto& [runtime, place] : container_.runtimes) {
      const bool stronger = traits_of(runtime).has_own_kernel() &&
                            traits_of(runtime).weakness.empty() &&
                            std::ranges::any_of(baseline_.runtimes, [](const std::string& allowed) {
                              return traits_of(allowed).shares_kernel();
                            });
      const bool like_runc =
          runtime == "crun" && std::ranges::count(baseline_.runtimes, "runc") > 0;
      if (!stronger && !like_runc)
        subset(place, "runtime", runtime.empty() ? "runc" : runtime, baseline_.runtimes);
    }
    const auto& [user, place] = container_.user;
    const bool root_group = contains(user, ":") && is_root(user.substr(user.find(':') + 1));
    if (baseline_.user.uid != 0 && (user.empty() || contains(user, unknown) || is_root(user) ||
                                    (root_group && baseline_.user.gid != 0))) {
      looser(place, "user",
             user.empty()    ? "unset"
             : is_root(user) ? "root"
                             : quote(user),
             baseline_.user.uid == nobody_id ? "nobody" : std::to_string(baseline_.user.uid));
    }
  }

  void limits() const {
    const Limits& most = baseline_.limits;
    const Filesystem& room = baseline_.filesystem;
    at_most("limits.memory", container_.memory, most.memory.count, size);
    at_most("limits.cpus", container_.nano_cpus, most.nano_cpus, [](std::int64_t nano) {
      return fmt::format("{:g}", static_cast<double>(nano) / nano_per_cpu);
    });
    at_most("limits.processes", container_.processes, most.processes,
            [](std::int64_t count) { return std::to_string(count); });
    at_most("filesystem.shm", container_.shm, room.shm.count, size);
    for (const auto& [tmpfs, place] : container_.tmpfs) {
      const bool tmp = tmpfs.path == "/tmp";
      at_most(tmp ? "filesystem.tmp" : "filesystem.workspace", {tmpfs.size, place},
              (tmp ? room.tmp : room.workspace).count, size);
    }
    const auto& [total, place] = container_.memory_and_swap;
    if (container_.memory.value > 0 && (total <= 0 || total > container_.memory.value) &&
        !waives(baseline_, "swap")) {
      looser(total == 0 ? container_.memory.place : place, "swap", "on", "none");
    }
  }

  void policy_keys(const PolicySpec& policy) const {
    const auto key_at_most = [&](const char* key, std::int64_t value, std::int64_t most,
                                 auto show) {
      if (value > most) looser(place_of(policy, key), key, show(value), show(most));
    };
    const auto time = [](std::int64_t millis) {
      return format_duration(std::chrono::milliseconds(millis));
    };
    const Limits& most = baseline_.limits;
    key_at_most("limits.timeout", policy.limits.timeout.count(), most.timeout.count(), time);
    key_at_most("limits.compile_timeout", policy.limits.compile_timeout.count(),
                most.compile_timeout.count(), time);
    key_at_most("limits.output", policy.limits.output.count, most.output.count, size);
    key_at_most("limits.files", policy.limits.files.count, most.files.count, size);
    if (!policy.network.allow.empty()) {
      key_at_most("network.connections", policy.network.connections, baseline_.network.connections,
                  [](std::int64_t count) { return std::to_string(count); });
      key_at_most("network.bytes", policy.network.bytes.count, baseline_.network.bytes.count, size);
    }
    if (policy.scan < baseline_.scan)
      looser(place_of(policy, "scan"), "scan", to_string(policy.scan), to_string(baseline_.scan));
    const auto item = [&](const char* key, std::size_t at) {
      return place_of(policy, fmt::format("{}[{}]", key, at));
    };
    for (std::size_t at = 0; at < policy.scan_allow.size() && baseline_.scan != ScanMode::off;
         ++at) {
      subset(item("scan_allow", at), "scan_allow", policy.scan_allow[at], baseline_.scan_allow);
    }
    for (std::size_t at = 0; at < policy.own_kernel.size(); ++at)
      subset(item("own_kernel", at), "own_kernel", policy.own_kernel[at], baseline_.own_kernel);
    for (std::size_t at = 0; at < policy.waive.size(); ++at)
      subset(item("waive", at), "waive", policy.waive[at], baseline_.waive);
    for (std::size_t at = 0; at < policy.network.allow.size(); ++at)
      hosts(item("network.allow", at), policy.network.allow[at]);
    std::vector<std::string> languages;
    for (const auto& entry : baseline_.languages) languages.push_back(entry.first);
    for (const auto& entry : policy.languages)
      subset(place_of(policy, "languages." + entry.first + ".run"), "languages", entry.first,
             languages);
  }

 private:
  static std::string size(std::int64_t count) { return format_size({count}); }
  static std::string list(const std::vector<std::string>& values) {
    return "[" + printable(join(values), 300) + "]";
  }

  void looser(const Place& place, std::string_view key, std::string_view value,
              std::string_view allowed) const {
    report_(place, fmt::format("has {} {}, and the baseline {} has {}", key, value,
                               quote(baseline_.name), allowed));
  }

  template <class Show>
  void at_most(const char* key, const Set<std::int64_t>& limit, std::int64_t most,
               Show show) const {
    if (limit.value > 0 && limit.value <= most) return;
    looser(limit.place, key,
           limit.value <= 0               ? "unlimited"
           : limit.value == unknown_limit ? "of unknown size"
                                          : show(limit.value),
           show(most));
  }

  void subset(const Place& place, const char* key, const std::string& value,
              const std::vector<std::string>& allowed) const {
    if (std::ranges::count(allowed, value) == 0)
      looser(place, key, printable(value, 200), list(allowed));
  }

  void hosts(const Place& place, const HostRule& rule) const {
    const auto allowed = [&](std::uint16_t port) {
      return std::ranges::any_of(baseline_.network.allow, [&](const HostRule& wide) {
        return covers(wide, {rule.host, port});
      });
    };
    if (rule.port ? allowed(*rule.port) : allowed(80) && allowed(443)) return;
    std::vector<std::string> names;
    for (const HostRule& wide : baseline_.network.allow) names.push_back(to_string(wide));
    looser(place, "network.allow", to_string(rule), list(names));
  }

  const Container& container_;
  const PolicySpec& baseline_;
  const Report& report_;
};

}  // namespace

void check_baseline(const Container& container, const PolicySpec& baseline, const Report& report) {
  const Comparison comparison(container, baseline, report);
  comparison.isolation();
  comparison.limits();
  if (container.policy) comparison.policy_keys(*container.policy);
}

}  // namespace mayfly::linter
