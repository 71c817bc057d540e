#include "backend/microvm/machine.hpp"

#include <fmt/core.h>

#include "backend/common/confinement.hpp"
#include "plan/machine_memory.hpp"

namespace mayfly::microvm {

MachineSize machine_size_of(const SandboxSpec& spec) {
  return {.cores = (cpu_quota_of(spec.limits) + wire::cpu_period - 1) / wire::cpu_period,
          .mebibytes = machine_memory(spec.limits.memory).count / mib};
}

std::string kernel_command_line(std::string_view monitors_arguments, std::string_view link) {
  // A panic prints only its cause and reboots the machine at once. A reboot ends the monitor.
  constexpr std::string_view common_arguments =
      "console=ttyS0 loglevel=1 printk.console_no_auto_verbose=1 panic=-1 cryptomgr.notests";
  return fmt::format("{} {} rdinit={} -- boot {}", common_arguments, monitors_arguments,
                     supervisor_command().front(), link);
}

}  // namespace mayfly::microvm
