#include "backend/local/cgroup_limits.hpp"

#include "backend/common/confinement.hpp"

namespace mayfly::local {

CgroupLimits cgroup_limits_of(const SandboxSpec& spec, std::int64_t runtime_tasks) {
  const EnforcedLimits& limits = spec.limits;
  CgroupLimits values;
  if (limits.enforces(Limit::memory)) values.memory = limits.memory.count;
  values.no_swap = limits.enforces(Limit::swap);
  if (limits.enforces(Limit::cpus)) values.cpu_quota = cpu_quota_of(limits);
  if (limits.enforces(Limit::processes)) values.tasks = host_task_limit(spec) + runtime_tasks;
  return values;
}

}  // namespace mayfly::local
