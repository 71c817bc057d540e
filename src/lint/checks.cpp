#include "lint/checks.hpp"

#include <fmt/core.h>

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "lint/classify.hpp"
#include "lint/secrets.hpp"
#include "policy/image_names.hpp"
#include "policy/runtime_traits.hpp"

namespace mayfly::linter::check {
namespace {

using namespace std::chrono_literals;

constexpr auto longest_usual_timeout = 60s;
// A runtime needs about this much to start at all.
constexpr std::int64_t min_processes = 8;
constexpr std::int64_t min_memory = 6 * mib;
constexpr std::int64_t min_memory_under_gvisor = 32 * mib;

// Reports each value with a message in which "{}" stands for the value.
void report_each(const std::vector<Located<std::string>>& values, const char* message,
                 const Report& report) {
  for (const auto& [value, place] : values) {
    report(place, fmt::format(fmt::runtime(message), printable(value, max_shown_value)));
  }
}

void report_mounts(const Container& container, MountKind kind, const Report& report,
                   std::optional<Severity> severity = std::nullopt) {
  for (const auto& [mount, place] : container.host_mounts) {
    if (classify_mount(mount) != kind) continue;
    const std::string source =
        mount.source == unknown_text ? "a path that a variable names" : quote(mount.source);
    const char* const mode = mount.read_only ? ", read-only" : "";
    report(place, fmt::format("mounts {} from the host{}", source, mode), severity);
  }
}

// Reports each hook or build that has the right, with a message in which "{}" stands for the step.
void report_steps(const Container& container, StepRight::Kind kind, const char* message,
                  const Report& report, std::optional<Severity> severity = std::nullopt) {
  for (const auto& [right, place] : container.step_rights) {
    if (right.kind == kind) report(place, fmt::format(fmt::runtime(message), right.step), severity);
  }
}

void report_allowed_hosts(const Container& container, Reach reach, const Report& report) {
  if (!container.policy) return;
  const std::vector<HostRule>& allow = container.policy->network.allow;
  for (std::size_t index = 0; index < allow.size(); ++index) {
    if (classify_host(allow[index].host) != reach) continue;
    report(place_of_item(*container.policy, "network.allow", index),
           "lets the guest reach " + quote(to_string(allow[index])));
  }
}

std::string describe_weakness(const std::string& runtime, const RuntimeTraits& traits) {
  return fmt::format("can run under {}, which {}", quote(runtime), traits.weakness);
}

bool has_version_tag(const std::string& image) {
  // A colon before the last slash belongs to the registry's port.
  const std::size_t colon = image.find(':', image.rfind('/') + 1);
  return colon != std::string::npos && image.substr(colon) != ":latest";
}

// Whether a package names one version, as "name==1.2" and "name@1.2" do.
bool is_pinned(std::string_view package) {
  const std::size_t separator = package.find_last_of("=@");
  const bool is_range = package.find_first_of("<>~!*") != std::string_view::npos;
  if (separator == std::string_view::npos || is_range) return false;
  const std::string_view version = trim(package.substr(separator + 1));
  return version.find_first_of("0123456789") == 0;
}

// A tmpfs counts against the memory limit, so filling one that is as large gets the guest killed.
void check_tmpfs_fits(const Container& container, const Located<Tmpfs>& tmpfs,
                      const Report& report) {
  const std::int64_t size = tmpfs.value.size;
  const std::int64_t memory = container.memory.value;
  if (size < memory || size == unknown_limit) return;
  // If the size is inherited, what this file chose is the memory limit, so the finding goes there.
  const bool is_inherited =
      container.policy && tmpfs.place.at.line == place_of_inherited(*container.policy).at.line;
  report(is_inherited ? container.memory.place : tmpfs.place,
         fmt::format("gives {} a size of {}, which does not fit its memory of {}",
                     quote(tmpfs.value.path), format_size({size}), format_size({memory})));
}

void check_memory_conflicts(const Container& container, const Report& report) {
  const auto& [memory, memory_place] = container.memory;
  if (memory <= 0 || memory == unknown_limit) return;

  const RuntimeTraits runtime = traits_of(container.runtimes.front().value);
  const std::int64_t needed = runtime.is_gvisor() ? min_memory_under_gvisor : min_memory;
  if (memory < needed) {
    report(memory_place,
           fmt::format("has {} of memory, too little for its runtime", format_size({memory})));
  }
  const auto& [total, total_place] = container.memory_and_swap;
  if (total > 0 && total < memory) {
    report(total_place, fmt::format("limits memory and swap together to {}, below its memory of {}",
                                    format_size({total}), format_size({memory})));
  }
  for (const Located<Tmpfs>& tmpfs : container.tmpfs) check_tmpfs_fits(container, tmpfs, report);
  if (container.policy) {
    const Located<Tmpfs> shm{{"/dev/shm", container.shm.value}, container.shm.place};
    check_tmpfs_fits(container, shm, report);
  }
}

}  // namespace

void docker_socket(const Container& container, const Report& report) {
  report_mounts(container, MountKind::socket, report);
}

void system_mount(const Container& container, const Report& report) {
  report_mounts(container, MountKind::system, report);
}

void credential_mount(const Container& container, const Report& report) {
  report_mounts(container, MountKind::credentials, report);
}

void host_mount(const Container& container, const Report& report) {
  report_mounts(container, MountKind::host, report);
  report_mounts(container, MountKind::project, report, Severity::note);
}

void wide_allowlist(const Container& container, const Report& report) {
  report_allowed_hosts(container, Reach::wide, report);
}

void private_allowlist(const Container& container, const Report& report) {
  report_allowed_hosts(container, Reach::internal, report);
}

void metadata_allowlist(const Container& container, const Report& report) {
  report_allowed_hosts(container, Reach::metadata, report);
}

void privileged(const Container& container, const Report& report) {
  if (container.privileged.value) report(container.privileged.place, "is privileged");
  report_steps(container, StepRight::Kind::privileged, "has a privileged {}", report);
}

void device(const Container& container, const Report& report) {
  report_each(container.devices, "gets the host's device '{}'", report);
}

void host_namespace(const Container& container, const Report& report) {
  report_each(container.host_namespaces, "shares the host's {} namespace", report);
  report_steps(container, StepRight::Kind::host_network, "uses the host's network in its {}",
               report, Severity::warning);
}

void network(const Container& container, const Report& report) {
  const auto& [mode, place] = container.network;
  // The rule host-namespace reports the mode "host".
  if (mode != "none" && mode != "host") report(place, "has a network");
  report_allowed_hosts(container, Reach::narrow, report);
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
  report_steps(container, StepRight::Kind::root, "runs its {} as root", report);
  if (user.empty())
    report(place, "sets no user, so it runs as root unless its image names one", Severity::note);
}

void capabilities_kept(const Container& container, const Report& report) {
  if (!container.drops_all_capabilities.value)
    report(container.drops_all_capabilities.place, "keeps Docker's default capabilities");
}

void capability_added(const Container& container, const Report& report) {
  report_each(container.capabilities, "adds the capability {}", report);
}

void new_privileges(const Container& container, const Report& report) {
  if (!container.no_new_privileges.value)
    report(container.no_new_privileges.place, "lacks no-new-privileges");
}

void unconfined(const Container& container, const Report& report) {
  report_each(container.unconfined, "turns {} confinement off", report);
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
  const auto& [memory, memory_place] = container.memory;
  const auto& [total, total_place] = container.memory_and_swap;
  if (memory <= 0 || total == unknown_limit) return;
  if (total == 0) {
    report(memory_place, "may swap as much again as its memory limit");
  } else if (total < 0 || total > memory) {
    report(total_place, "may swap beyond its memory limit");
  }
}

void long_timeout(const Container& container, const Report& report) {
  if (!container.policy) return;
  const PolicySpec& policy = *container.policy;
  const auto check_timeout = [&](const std::string& key, std::chrono::milliseconds timeout) {
    if (timeout <= longest_usual_timeout) return;
    report(place_of(policy, "limits." + key),
           fmt::format("has a {} of {}", key, format_duration(timeout)));
  };
  check_timeout("timeout", policy.limits.timeout);
  check_timeout("compile_timeout", policy.limits.compile_timeout);
}

void shared_kernel(const Container& container, const Report& report) {
  bool reported_docker_runtime = false;
  for (const auto& [runtime, place] : container.runtimes) {
    // A policy lists both runtimes to work on Docker and on Podman, and that is one finding.
    if (runtime == podman_runtime && reported_docker_runtime) continue;
    if (runtime == docker_runtime) reported_docker_runtime = true;

    const RuntimeTraits traits =
        container.policy ? traits_of(*container.policy, runtime) : traits_of(runtime);
    if (runtime.empty()) {
      report(place, "uses the engine's default runtime, usually runc");
    } else if (traits.shares_kernel()) {
      report(place, fmt::format("can run under {}, on the host's kernel", quote(runtime)));
    } else if (container.policy && traits.kernel == KernelKind::unknown) {
      // Only a policy can vouch for an unknown runtime, with `own_kernel`, and this one does not.
      report(place, describe_weakness(runtime, traits));
    }
  }
}

void weak_runtime(const Container& container, const Report& report) {
  if (!container.policy) return;
  for (const auto& [runtime, place] : container.runtimes) {
    const RuntimeTraits traits = traits_of(runtime);
    if (traits.is_for_development) report(place, describe_weakness(runtime, traits));
  }
}

void unpinned_image(const Container& container, const Report& report) {
  for (const auto& [image, place] : container.images) {
    if (contains(image, "sha256:") || image.ends_with(unknown_text)) continue;
    // mayfly/... images are built on the host, so no registry can change what their names mean.
    if (has_version_tag(image) || image.starts_with("mayfly/")) {
      report(place, fmt::format("uses the image {}, which has no digest", quote(image)),
             Severity::note);
    } else {
      report(place, fmt::format("uses the image {}, which has no version", quote(image)));
    }
  }
}

void unpinned_package(const Container& container, const Report& report) {
  if (!container.policy) return;
  for (const auto& [name, language] : container.policy->languages) {
    for (std::size_t index = 0; index < language.packages.size(); ++index) {
      const std::string& package = language.packages[index];
      if (is_pinned(package)) continue;
      const std::string shown = has_secret_shape(package) ? "at this URL" : quote(package);
      report(place_of_item(*container.policy, "languages." + name + ".packages", index),
             "does not pin the package " + shown);
    }
  }
}

void secret(const Container& container, const Report& report) {
  for (const auto& [variable, place] : container.env) {
    // A secret from the linter's own environment is not written in any file.
    const Substitution* const origin = place.substitution.get();
    if (origin != nullptr && !origin->variable.empty() && origin->file.empty()) continue;
    if (!is_secret(variable)) continue;
    // If the entry is mistyped, a part of the secret can stand in its name.
    const bool is_name = is_word(variable.name, "_.-");
    report(place,
           "has a secret in " + (is_name ? "the variable " + quote(variable.name) : "a variable"));
  }
}

void conflicting_limits(const Container& container, const Report& report) {
  const auto& [processes, processes_place] = container.processes;
  if (processes > 0 && processes < min_processes) {
    report(processes_place,
           fmt::format("allows {} processes, and a runtime needs about {} to start", processes,
                       min_processes));
  }
  if (container.policy && container.policy->limits.files > container.policy->filesystem.workspace) {
    report(place_of(*container.policy, "limits.files"),
           "allows more returned files than the workspace holds", Severity::note);
  }
  check_memory_conflicts(container, report);
}

void waived_limit(const Container& container, const Report& report) {
  if (!container.policy) return;
  const std::vector<std::string>& waived = container.policy->waive;
  for (std::size_t index = 0; index < waived.size(); ++index) {
    report(place_of_item(*container.policy, "waive", index),
           "waives the " + waived[index] + " limit");
  }
}

void wide_image_pattern(const Container& container, const Report& report) {
  if (!container.policy) return;
  const std::vector<std::string>& patterns = container.policy->docker.images;
  for (std::size_t index = 0; index < patterns.size(); ++index) {
    if (!is_broad_image_pattern(patterns[index])) continue;
    report(place_of_item(*container.policy, "docker.images", index),
           "allows every image that matches " + quote(patterns[index]));
  }
}

void sensitive_folder(const Container& container, const Report& report) {
  if (!container.policy) return;
  const std::vector<std::string>& folders = container.policy->docker.folders;
  for (std::size_t index = 0; index < folders.size(); ++index) {
    const MountKind kind = classify_mount({.source = folders[index]});
    const Place place = place_of_item(*container.policy, "docker.folders", index);
    const std::string message = "allows binds of anything below " + quote(folders[index]);
    if (kind == MountKind::socket || kind == MountKind::system) report(place, message);
    if (kind == MountKind::credentials) report(place, message, Severity::warning);
  }
}

void host_program(const Container& container, const Report& report) {
  report_each(container.host_programs, "has Compose run the provider '{}' on the host", report);
}

}  // namespace mayfly::linter::check
