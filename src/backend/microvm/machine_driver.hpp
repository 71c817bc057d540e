#pragma once

#include <condition_variable>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "backend/local/program_driver.hpp"
#include "backend/microvm/boot_files.hpp"

namespace mayfly::microvm {

/// What the drivers of QEMU and Firecracker share. The machine's kernel enforces the policy's
/// limits, and the host's cgroup holds the machine as a whole.
class MachineDriver : public local::ProgramDriver {
 public:
  [[nodiscard]] Expected<std::string> check(const PolicySpec& policy,
                                            const std::stop_token& stop) override;
  void examine(Checkup& checkup) override;
  [[nodiscard]] Expected<std::unique_ptr<Lease>> launch(local::SharedResources& shared,
                                                        local::Launch launch, Gate::Turn turn,
                                                        const std::stop_token& stop) override;

  [[nodiscard]] wire::Confinement::Work supervisor_work() const override {
    return wire::Confinement::root;
  }
  [[nodiscard]] local::CgroupLimits cgroup_limits(const SandboxSpec& spec) const override;
  [[nodiscard]] local::ErrorStream error_stream() const override {
    return local::ErrorStream::pipe;
  }

 protected:
  MachineDriver(std::string runtime, BootNeeds needs)
      : runtime_(std::move(runtime)), needs_(std::move(needs)) {}

  [[nodiscard]] const std::string& runtime() const { return runtime_; }

  /// Returns the path of each program of the monitor, or the reason why it cannot be used.
  [[nodiscard]] virtual std::vector<Expected<std::string>> find_programs() const = 0;
  /// It is called with those paths, whenever `check` has found all that the runtime needs.
  [[nodiscard]] virtual Expected<void> adopt_programs(const std::vector<std::string>& paths) = 0;

  /// Makes the files that the cache lacks. Other launches that need the same ones wait meanwhile.
  [[nodiscard]] Expected<BootFiles> prepare_boot_files(const local::Instance& instance,
                                                       const std::stop_token& stop);

 private:
  struct Findings {
    std::vector<Error> missing{};
    std::vector<std::string> programs{};
    Kernel kernel{};
  };
  [[nodiscard]] Findings look_at_host() const;
  [[nodiscard]] Expected<std::string> prepare_boot_folder(const std::string& supervisor_layer);
  [[nodiscard]] Expected<std::string> prepare_disk(const images::CachedImage& image,
                                                   const std::stop_token& stop);

  const std::string runtime_;
  const BootNeeds needs_;
  std::mutex mutex_;  // Guards the members below.
  Kernel kernel_;
  cache::LockedFolder boot_folder_;
  std::set<std::string> busy_images_;  // The folders of the images whose disks are being looked at.
  std::condition_variable_any image_freed_;
};

}  // namespace mayfly::microvm
