#include "plan/machine_memory.hpp"

#include <algorithm>

namespace mayfly {

Bytes machine_memory(Bytes limit) {
  constexpr std::int64_t kernel_mebibytes = 112;
  // The kernel's tables grow with the memory that it manages.
  const std::int64_t kernel_tables = limit.count / 16;
  const std::int64_t mebibytes = kernel_mebibytes + (limit.count + kernel_tables) / mib;
  return {mebibytes * mib};
}

Bytes memory_on_host(const RuntimeTraits& runtime, Bytes limit) {
  if (!runtime.monitor_memory) return limit;
  return {machine_memory(limit).count + runtime.monitor_memory->count};
}

Bytes memory_on_host(const PolicySpec& policy, Bytes limit) {
  Bytes most = limit;
  for (const std::string& runtime : policy.runtimes) {
    most = std::max(most, memory_on_host(traits_of(runtime), limit));
  }
  return most;
}

}  // namespace mayfly
