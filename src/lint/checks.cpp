#include "lint/checks.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "policy/runtime_traits.hpp"

namespace mayfly::linter::check {
namespace {

using namespace std::chrono_literals;

void each(const std::vector<Set<std::string>>& values, const char* words, const Report& report) {
  for (const auto& [value, place] : values)
    report(place, fmt::format(fmt::runtime(words), printable(value, 200)));
}

// Visits one of a policy's lists, with each item's place.
template <class T, class Visit>
void each_listed(const PolicySpec& policy, const std::vector<T>& values, const std::string& key,
                 Visit visit) {
  for (std::size_t at = 0; at < values.size(); ++at)
    visit(values[at], place_of(policy, fmt::format("{}[{}]", key, at)));
}

}  // namespace

void mounts(const Container& container, const Report& report, MountKind kind) {
  for (const auto& [mount, place] : container.host_mounts) {
    if (judge_mount(mount) != kind) continue;
    const std::string source =
        mount.source == unknown ? "a path that a variable names" : quote(mount.source);
    report(place,
           fmt::format("mounts {} from the host{}", source, mount.read_only ? ", read-only" : ""),
           kind == MountKind::project ? std::optional(Severity::note) : std::nullopt);
  }
}

void host_mount(const Container& container, const Report& report) {
  for (const MountKind kind : {MountKind::host, MountKind::project})
    mounts(container, report, kind);
}

void allowlist(const Container& container, const Report& report, Reach reach) {
  if (!container.policy) return;
  each_listed(*container.policy, container.policy->network.allow, "network.allow",
              [&](const HostRule& rule, const Place& place) {
                if (judge_host(rule.host) == reach)
                  report(place, "lets the guest reach " + quote(to_string(rule)));
              });
}

void privileged(const Container& container, const Report& report) {
  if (container.privileged.value) report(container.privileged.place, "is privileged");
}

void device(const Container& container, const Report& report) {
  each(container.devices, "gets the host's device '{}'", report);
}

void host_namespace(const Container& container, const Report& report) {
  each(container.host_namespaces, "shares the host's {} namespace", report);
}

void network(const Container& container, const Report& report) {
  const auto& [mode, place] = container.network;
  if (mode != "none" && mode != "host") report(place, "has a network");
  allowlist(container, report, Reach::narrow);
}

void writable_root(const Container& container, const Report& report) {
  if (!container.read_only.value)
    report(container.read_only.place, "has a writable root file system");
}

void unsized_tmpfs(const Container& container, const Report& report) {
  for (const auto& [tmpfs, place] : container.tmpfs) {
    if (tmpfs.size <= 0) report(place, "has a tmpfs with no size at " + quote(tmpfs.path));
  }
}

void root_user(const Container& container, const Report& report) {
  const auto& [user, place] = container.user;
  if (is_root(user)) report(place, "runs as root");
  if (user.empty())
    report(place, "sets no user, so it runs as root unless its image names one", Severity::note);
}

void capabilities_kept(const Container& container, const Report& report) {
  if (!container.drops_all.value)
    report(container.drops_all.place, "keeps Docker's default capabilities");
}

void capability_added(const Container& container, const Report& report) {
  each(container.capabilities, "adds the capability {}", report);
}

void new_privileges(const Container& container, const Report& report) {
  if (!container.no_new_privileges.value)
    report(container.no_new_privileges.place, "lacks no-new-privileges");
}

void unconfined(const Container& container, const Report& report) {
  each(container.unconfined, "turns {} confinement off", report);
}

void no_memory_limit(const Container& container, const Report& report) {
  if (container.memory.value <= 0) report(container.memory.place, "has no memory limit");
}

void no_cpu_limit(const Container& container, const Report& report) {
  if (container.nano_cpus.value <= 0) report(container.nano_cpus.place, "has no CPU limit");
}

void no_process_limit(const Container& container, const Report& report) {
  if (container.processes.value <= 0) report(container.processes.place, "has no process limit");
}

void swap(const Container& container, const Report& report) {
  const auto& [total, place] = container.memory_and_swap;
  if (container.memory.value <= 0) return;
  if (total == 0) report(container.memory.place, "may swap as much again as its memory limit");
  if (total < 0 || (total > container.memory.value && total != unknown_limit))
    report(place, "may swap beyond its memory limit");
}

void long_timeout(const Container& container, const Report& report) {
  if (!container.policy) return;
  const Limits& limits = container.policy->limits;
  for (const auto& [key, time] :
       {std::pair{"timeout", limits.timeout}, {"compile_timeout", limits.compile_timeout}}) {
    if (time > 60s)
      report(place_of(*container.policy, fmt::format("limits.{}", key)),
             fmt::format("has a {} of {}", key, format_duration(time)));
  }
}

void shared_kernel(const Container& container, const Report& report) {
  bool reported_runc = false;
  for (const auto& [runtime, place] : container.runtimes) {
    // A policy lists both to work on Docker and on Podman, and that is one finding.
    if (runtime == "crun" && reported_runc) continue;
    reported_runc = reported_runc || runtime == "runc";
    if (runtime.empty()) {
      report(place, "uses the engine's default runtime, usually runc");
    } else if (traits_of(runtime).shares_kernel()) {
      report(place, fmt::format("can run under {}, on the host's kernel", quote(runtime)));
    } else if (container.policy && traits_of(runtime).needs_engine() &&
               !traits_of(*container.policy, runtime).has_own_kernel()) {
      report(place, fmt::format("can run under {}, which {}", quote(runtime),
                                traits_of(*container.policy, runtime).weakness));
    }
  }
}

void weak_runtime(const Container& container, const Report& report) {
  for (const auto& [runtime, place] : container.runtimes) {
    if (container.policy && !traits_of(runtime).needs_engine() &&
        !traits_of(runtime).weakness.empty())
      report(place, fmt::format("can run under {}, which {}", quote(runtime),
                                traits_of(runtime).weakness));
  }
}

void unpinned_image(const Container& container, const Report& report) {
  for (const auto& [image, place] : container.images) {
    if (contains(image, "sha256:") || image.ends_with(unknown)) continue;
    const std::size_t colon = image.find(':', image.rfind('/') + 1);
    // mayfly/... images are built on the host, and have no registry to move them.
    const bool tagged = (colon != std::string::npos && image.substr(colon) != ":latest") ||
                        image.starts_with("mayfly/");
    report(place,
           fmt::format("uses the image {}, which has no {}", quote(image),
                       tagged ? "digest" : "version"),
           tagged ? std::optional(Severity::note) : std::nullopt);
  }
}

void unpinned_package(const Container& container, const Report& report) {
  if (!container.policy) return;
  for (const auto& [name, language] : container.policy->languages) {
    each_listed(*container.policy, language.packages, "languages." + name + ".packages",
                [&](const std::string& package, const Place& place) {
                  const std::size_t sign = package.find_last_of("=@");
                  const bool exact =
                      sign != std::string::npos &&
                      package.find_first_of("<>~!*") == std::string::npos &&
                      trim(package.substr(sign + 1)).find_first_of("0123456789") == 0;
                  if (!exact)
                    report(place, "does not pin the package " +
                                      (has_secret_shape(package) ? "at this URL" : quote(package)));
                });
  }
}

void secret(const Container& container, const Report& report) {
  for (const auto& [variable, place] : container.env) {
    if (is_secret(variable)) report(place, "has a secret in the variable " + quote(variable.name));
  }
}

void conflicting_limits(const Container& container, const Report& report) {
  const auto& [memory, place] = container.memory;
  const auto size = [](std::int64_t count) { return format_size({count}); };
  if (const std::int64_t processes = container.processes.value; processes > 0 && processes < 8) {
    report(container.processes.place,
           fmt::format("allows {} processes, and a runtime needs about 8 to start", processes));
  }
  if (container.policy && container.policy->limits.files > container.policy->filesystem.workspace) {
    report(place_of(*container.policy, "limits.files"),
           "allows more returned files than the workspace holds", Severity::note);
  }
  if (memory <= 0 || memory == unknown_limit) return;
  if (memory < (traits_of(container.runtimes.front().value).is_gvisor() ? 32 : 6) * mib) {
    report(place, fmt::format("has {} of memory, too little for its runtime", size(memory)));
  }
  if (const auto& [total, where] = container.memory_and_swap; total > 0 && total < memory) {
    report(where, fmt::format("limits memory and swap together to {}, below its memory of {}",
                              size(total), size(memory)));
  }
  auto folders = container.tmpfs;
  if (container.policy) folders.push_back({{"/dev/shm", container.shm.value}, container.shm.place});
  for (const auto& [tmpfs, where] : folders) {
    if (tmpfs.size < memory || tmpfs.size == unknown_limit) continue;
    // Where the size is inherited, it is the memory that this file chose.
    const bool inherited =
        container.policy && where.at.line == place_of(*container.policy, "").at.line;
    report(inherited ? place : where,
           fmt::format("gives {} a size of {}, which does not fit its memory of {}",
                       quote(tmpfs.path), size(tmpfs.size), size(memory)));
  }
}

void waived_limit(const Container& container, const Report& report) {
  if (!container.policy) return;
  each_listed(*container.policy, container.policy->waive, "waive",
              [&](const std::string& limit, const Place& place) {
                report(place, "waives the " + limit + " limit");
              });
}

}  // namespace mayfly::linter::check
