#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "compat/docker/body/readers.hpp"
#include "compat/docker/body/table.hpp"
#include "wire/confinement.hpp"

namespace mayfly::compat::docker::body {
namespace {

// These lower and upper bounds are Docker's own.
constexpr std::int64_t least_memory = 6 * mib;
constexpr std::int64_t least_nano_cpus = nano_per_cpu / 100;
constexpr std::int64_t least_cpu_microseconds = 1000;
constexpr std::int64_t longest_cpu_period = 1'000'000;

constexpr std::size_t max_ulimits = 32;

// A limit of setrlimit that a client may set, with the sandbox's own hard limit.
struct KnownUlimit {
  std::string_view name;
  int resource;
  std::int64_t ceiling;
};
constexpr std::array known_ulimits{
    KnownUlimit{"as", RLIMIT_AS, wire::unlimited},
    KnownUlimit{"core", RLIMIT_CORE, 0},
    KnownUlimit{"cpu", RLIMIT_CPU, wire::unlimited},
    KnownUlimit{"data", RLIMIT_DATA, wire::unlimited},
    KnownUlimit{"fsize", RLIMIT_FSIZE, wire::unlimited},
    KnownUlimit{"nofile", RLIMIT_NOFILE, wire::max_descriptors},
    KnownUlimit{"stack", RLIMIT_STACK, wire::unlimited},
};
constexpr std::string_view ulimits_of_the_runtime =
    "locks memlock msgqueue nice rss rtprio rttime sigpending";

struct Ulimit {
  std::string name;
  std::int64_t soft = 0;
  std::int64_t hard = 0;
};

void warn_of_lowering(const Field& field, const std::string& value, std::string_view policy_key) {
  field.warn(fmt::format("was lowered to {}, the policy's {}", value, policy_key));
}

void limit_size(const Field& field, Bytes wanted, Bytes& size, std::string_view policy_key) {
  if (wanted > size) warn_of_lowering(field, format_size(size), policy_key);
  size = std::min(size, wanted);
}

void limit_cpus(const Field& field, std::int64_t nano_cpus, Draft& draft) {
  const std::int64_t most = draft.policy.limits.nano_cpus;
  if (nano_cpus < least_nano_cpus) {
    field.reject("asks for less than 0.01 CPUs", "Ask for more, or leave the field out.");
  } else if (nano_cpus > most) {
    const double cpus = static_cast<double>(most) / nano_per_cpu;
    warn_of_lowering(field, fmt::format("{:g} CPU", cpus), "limits.cpus");
  } else {
    draft.config.nano_cpus = nano_cpus;
  }
}

void limit_processes(const Field& field, std::int64_t processes, Draft& draft) {
  const std::int64_t most = draft.policy.limits.processes;
  if (processes > most) warn_of_lowering(field, std::to_string(most), "limits.processes");
  draft.config.processes = std::min(draft.config.processes, processes);
}

std::int64_t ulimit_value(const Field& field) {
  const std::int64_t value = field.number(-1);
  return value == -1 ? wire::unlimited : value;
}

Ulimit ulimit_of(const Field& field) {
  static const Table<Ulimit> table{
      {"Name", [](const Field& name, Ulimit& limit) { limit.name = name.text(); }},
      {"Soft", [](const Field& soft, Ulimit& limit) { limit.soft = ulimit_value(soft); }},
      {"Hard", [](const Field& hard, Ulimit& limit) { limit.hard = ulimit_value(hard); }},
  };
  Ulimit limit;
  read_members(table, Members(field), limit);
  return limit;
}

void set_known_ulimit(const Field& field, const Ulimit& wanted, const KnownUlimit& known,
                      Draft& draft) {
  if (wanted.hard > known.ceiling) {
    field.warn(fmt::format("was lowered to {}, the limit of every sandbox", known.ceiling));
  }
  const auto granted = [&](std::int64_t value) {
    const std::int64_t lowered = std::min(value, known.ceiling);
    return lowered == wire::unlimited ? static_cast<std::int64_t>(RLIM_INFINITY) : lowered;
  };
  // If a limit is named twice, the last entry wins.
  std::erase_if(draft.config.resource_limits,
                [&](const auto& earlier) { return earlier.resource == known.resource; });
  draft.config.resource_limits.push_back(
      {.resource = known.resource, .soft = granted(wanted.soft), .hard = granted(wanted.hard)});
}

void set_ulimit(const Field& field, const Ulimit& wanted, Draft& draft) {
  const auto* const known = std::ranges::find(known_ulimits, wanted.name, &KnownUlimit::name);
  if (wanted.soft > wanted.hard) {
    field.reject("has a soft limit above its hard limit", "Lower the soft limit.");
  } else if (known != known_ulimits.end()) {
    set_known_ulimit(field, wanted, *known, draft);
  } else if (wanted.name == "nproc") {
    // RLIMIT_NPROC would count the processes of every sandbox that has the same user.
    limit_processes(field, std::max<std::int64_t>(wanted.soft, 1), draft);
  } else if (is_one_of(wanted.name, ulimits_of_the_runtime)) {
    lower(field, {"a sandbox keeps the runtime's own value of this limit"});
  } else {
    field.reject("is not a limit that Linux has", "Use a name such as nofile, cpu or fsize.");
  }
}

}  // namespace

void read_memory(const Field& field, Draft& draft) {
  draft.wanted_memory = field.number(least_memory);
  limit_size(field, {draft.wanted_memory}, draft.config.memory, "limits.memory");
}

void read_memory_swap(const Field& field, Draft& draft) {
  // The number is memory and swap together, and -1 means no limit.
  const std::int64_t with_swap = field.number(-1);
  if (with_swap != draft.wanted_memory) lower(field, {"a sandbox has no swap"});
}

void read_nano_cpus(const Field& field, Draft& draft) {
  draft.has_nano_cpus = true;
  limit_cpus(field, field.number(), draft);
}

void read_cpu_period(const Field& field, Draft& draft) {
  const std::int64_t period = field.number(least_cpu_microseconds, longest_cpu_period);
  if (period != 0) draft.cpu_period = period;
}

void read_cpu_quota(const Field& field, Draft& draft) {
  const bool means_no_limit = field.number() == -1;
  if (means_no_limit) return;
  if (draft.has_nano_cpus) {
    field.reject("cannot be set together with NanoCpus", "Give only one of them.");
    return;
  }
  const std::int64_t quota =
      std::min(field.number(least_cpu_microseconds), INT64_MAX / nano_per_cpu);
  limit_cpus(field, quota * nano_per_cpu / draft.cpu_period, draft);
}

void read_pids_limit(const Field& field, Draft& draft) {
  // Some clients always send -1, which is Docker's default.
  const std::int64_t processes = field.number();
  if (processes > 0) limit_processes(field, processes, draft);
}

void read_shm_size(const Field& field, Draft& draft) {
  limit_size(field, {field.number(1)}, draft.config.shm, "filesystem.shm");
}

void read_ulimits(const Field& field, Draft& draft) {
  for (const Field& item : field.items(max_ulimits)) {
    const Ulimit wanted = ulimit_of(item);
    set_ulimit(item.named(fmt::format("{} {}", field.name(), quote(wanted.name))), wanted, draft);
  }
}

}  // namespace mayfly::compat::docker::body
