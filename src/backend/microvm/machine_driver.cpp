#include "backend/microvm/machine_driver.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <string_view>

#include "backend/microvm/host_advice.hpp"
#include "backend/microvm/machine.hpp"
#include "base/fail.hpp"
#include "base/kernel_files.hpp"
#include "base/scope_exit.hpp"
#include "base/text.hpp"
#include "plan/machine_memory.hpp"

namespace mayfly::microvm {
namespace {

// A monitor needs this many threads beside one for each core. QEMU reads its disk with up to 64.
constexpr std::int64_t monitor_tasks = 96;

Failure no_kvm(const std::string& runtime, const std::string& why, const std::string& fix) {
  return fail("runtime_missing", fmt::format("the runtime {} needs KVM, and {}", runtime, why),
              fix);
}

// /dev/kvm may exist even where no machine can run, so the CPU's flags are checked too.
Expected<void> require_kvm(const std::string& runtime) {
  const std::string cpu = read_small_file("/proc/cpuinfo");
  if (!contains(cpu, " vmx") && !contains(cpu, " svm")) {
    return no_kvm(runtime, "this host's CPU offers no virtualisation",
                  "Turn on virtualisation (in a cloud, nested), or use runsc. For tests there is "
                  "`runtime: qemu-emulated`, which is slow and no security boundary.");
  }
  if (access("/dev/kvm", F_OK) != 0) {
    return no_kvm(runtime, "this host has no /dev/kvm",
                  "Load the module kvm_intel or kvm_amd with modprobe. In a container, pass the "
                  "device in.");
  }
  return {};
}

}  // namespace

MachineDriver::Findings MachineDriver::look_at_host() const {
  Findings found;
  const auto is_present = [&](const auto& outcome) {
    if (!outcome) found.missing.push_back(outcome.error());
    return outcome.has_value();
  };
  if (std::string_view(MAYFLY_ARCHITECTURE) != "x86_64") {
    const std::string message = fmt::format("the runtime {} is for x86-64 only", runtime_);
    return {.missing = {fail("runtime_missing", message, "Use runsc here.").value()}};
  }
  if (traits_of(runtime_).needs_kvm) is_present(require_kvm(runtime_));
  is_present(local::require_root("the runtime " + runtime_));
  is_present(local::require_program(runtime_, "mke2fs", "e2fsprogs"));
  for (const Expected<std::string>& program : find_programs()) {
    if (is_present(program)) found.programs.push_back(*program);
  }
  const auto kernel = find_kernel(runtime_);
  if (is_present(kernel)) found.kernel = *kernel;
  return found;
}

Expected<std::string> MachineDriver::check(const PolicySpec& /*policy*/,
                                           const std::stop_token& /*stop*/) {
  const Findings found = look_at_host();
  if (!found.missing.empty()) return Failure(found.missing.front());
  const auto adopted = adopt_programs(found.programs);
  if (!adopted) return failure(adopted);
  const std::lock_guard lock(mutex_);
  // The boot folder is made from one kernel, which then stays in use.
  if (!boot_folder_.lock) kernel_ = found.kernel;
  return fmt::format("{} with {}", found.programs.front(), kernel_.image);
}

void MachineDriver::examine(Checkup& checkup) {
  const Findings found = look_at_host();
  // The first one is the error that `check` gives.
  for (std::size_t index = 1; index < found.missing.size(); ++index) {
    checkup.add_failure("runtime", found.missing[index]);
  }
  if (found.missing.empty() && traits_of(runtime_).needs_kvm) {
    std::vector<std::string> trusted_paths = found.programs;
    trusted_paths.push_back(cache::unchecked_path("sandboxes"));
    advise_on_host(read_host_settings(trusted_paths), checkup);
  }
}

Expected<std::unique_ptr<Lease>> MachineDriver::launch(local::SharedResources& shared,
                                                       local::Launch launch, Gate::Turn turn,
                                                       const std::stop_token& stop) {
  // Callers that wait for a disk must not keep other languages from launching.
  turn.reset();
  if (const auto disk = prepare_disk(*launch.image, stop); !disk) return failure(disk);
  turn = shared.launches.enter(stop);
  if (!turn) return cancelled();
  return ProgramDriver::launch(shared, std::move(launch), std::move(turn), stop);
}

local::CgroupLimits MachineDriver::cgroup_limits(const SandboxSpec& spec) const {
  const std::int64_t cores = machine_size_of(spec).cores;
  local::CgroupLimits limits = local::cgroup_limits_of(spec);
  if (limits.memory) limits.memory = memory_on_host(spec.runtime.traits, spec.limits.memory).count;
  if (limits.cpu_quota) limits.cpu_quota = cores * wire::cpu_period;
  if (limits.tasks) limits.tasks = monitor_tasks + cores;
  return limits;
}

Expected<std::string> MachineDriver::prepare_boot_folder(const std::string& supervisor_layer) {
  const std::lock_guard lock(mutex_);
  if (!boot_folder_.lock) {
    auto made = find_or_make_boot_folder(kernel_, supervisor_layer, needs_);
    if (!made) return failure(made);
    boot_folder_ = std::move(*made);
  }
  return boot_folder_.path;
}

// A large image's disk takes long to make, and must not hold up the launches of other images.
Expected<std::string> MachineDriver::prepare_disk(const images::CachedImage& image,
                                                  const std::stop_token& stop) {
  const std::string& name = image.folder.path;
  std::unique_lock lock(mutex_);
  if (!image_freed_.wait(lock, stop, [&] { return !busy_images_.contains(name); }))
    return cancelled();
  busy_images_.insert(name);
  lock.unlock();
  const ScopeExit free_image([&] {
    lock.lock();
    busy_images_.erase(name);
    image_freed_.notify_all();
  });
  return find_or_make_disk(image);
}

Expected<BootFiles> MachineDriver::prepare_boot_files(const local::Instance& instance,
                                                      const std::stop_token& stop) {
  const auto folder = prepare_boot_folder(instance.supervisor_layer);
  if (!folder) return failure(folder);
  auto disk = prepare_disk(*instance.image, stop);
  if (!disk) return failure(disk);
  return BootFiles{.kernel = *folder + "/" + kernel_name,
                   .initrd = *folder + "/" + initrd_name,
                   .disk = std::move(*disk)};
}

}  // namespace mayfly::microvm
