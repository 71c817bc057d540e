#include "plan/sandbox_spec.hpp"

#include <algorithm>

namespace mayfly {
namespace {

constexpr std::int64_t gvisor_base_tasks = 64;
constexpr std::int64_t gvisor_tasks_per_process = 8;

}  // namespace

std::string_view name_of(Limit limit) {
  switch (limit) {
    case Limit::memory:
      return "memory";
    case Limit::swap:
      return "swap";
    case Limit::cpus:
      return "cpus";
    case Limit::processes:
      return "processes";
  }
  return {};
}

Bytes Mounts::size_of(std::string_view path) const {
  for (const ScratchFolder& folder : scratch) {
    if (folder.path == path) return folder.size;
  }
  return {};
}

std::vector<ScratchFolder> Mounts::in_mount_order() const {
  std::vector<ScratchFolder> sorted = scratch;
  std::ranges::sort(sorted, {}, &ScratchFolder::path);
  return sorted;
}

std::uint64_t capability_mask(const GuestUser& user) {
  const std::vector<std::string>& names = capability_names();
  std::uint64_t mask = 0;
  for (std::size_t bit = 0; bit < names.size(); ++bit) {
    if (std::ranges::count(user.capabilities, names[bit]) > 0) mask |= std::uint64_t{1} << bit;
  }
  return mask;
}

std::int64_t host_task_limit(const SandboxSpec& spec) {
  if (!spec.runtime.traits.is_gvisor()) return spec.limits.processes;
  return gvisor_base_tasks + gvisor_tasks_per_process * spec.limits.processes;
}

}  // namespace mayfly
