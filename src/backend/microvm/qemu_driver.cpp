#include "backend/microvm/qemu_driver.hpp"

#include <mutex>
#include <thread>
#include <utility>

#include "backend/local/process.hpp"
#include "backend/microvm/machine_driver.hpp"
#include "backend/microvm/qemu_command.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "base/time.hpp"

namespace mayfly::microvm {
namespace {

#ifdef __x86_64__
struct CounterSample {
  Clock::time_point time;
  std::uint64_t ticks;
};

// Reads the clock and the time-stamp counter together, and again if the thread was interrupted.
CounterSample sample_counter() {
  while (true) {
    const CounterSample sample{Clock::now(), __builtin_ia32_rdtsc()};
    if (Clock::now() - sample.time < 20us) return sample;
  }
}

double measure_counter_kilohertz() {
  const CounterSample first = sample_counter();
  std::this_thread::sleep_for(20ms);
  const CounterSample last = sample_counter();
  return static_cast<double>(last.ticks - first.ticks) / to_millis(last.time - first.time);
}
#else
double measure_counter_kilohertz() { return 0; }
#endif

class QemuDriver : public MachineDriver {
 public:
  explicit QemuDriver(std::string runtime)
      : MachineDriver(std::move(runtime), {.link_modules = {"virtio_console"}}) {}

  Expected<void> start(const SandboxSpec& spec, const local::Instance& instance,
                       local::Keeper& keeper, local::Streams& /*streams*/,
                       const std::stop_token& stop) override {
    const auto files = prepare_boot_files(instance, stop);
    if (!files) return failure(files);
    const std::lock_guard lock(qemu_mutex_);
    keeper.start({.argv = qemu_command(qemu_, machine_size_of(spec), *files),
                  .joins = instance.cgroup_join_files});
    return {};
  }

 private:
  [[nodiscard]] std::vector<Expected<std::string>> find_programs() const override {
    return {local::require_program(runtime(), "qemu-system-x86_64", "qemu-system-x86")};
  }

  Expected<void> adopt_programs(const std::vector<std::string>& paths) override {
    Qemu found{.path = paths.front(), .uses_kvm = traits_of(runtime()).needs_kvm};
    const auto help_text = local::run_tool({found.path, "-help"});
    if (!help_text) return failure(help_text);
    found.has_runas = contains(*help_text, "\n-runas");
    if (!found.uses_kvm) found.counter_kilohertz = measure_counter_kilohertz();
    const std::lock_guard lock(qemu_mutex_);
    qemu_ = std::move(found);
    return {};
  }

  std::mutex qemu_mutex_;
  Qemu qemu_;
};

}  // namespace

std::unique_ptr<local::Driver> make_qemu_driver(const std::string& runtime) {
  return std::make_unique<QemuDriver>(runtime);
}

}  // namespace mayfly::microvm
