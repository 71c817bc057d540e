#include "backend/qemu/qemu_driver.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <mutex>
#include <thread>
#include <utility>

#include "backend/common/confinement.hpp"
#include "backend/local/process.hpp"
#include "backend/qemu/boot_files.hpp"
#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/kernel_files.hpp"
#include "base/text.hpp"
#include "base/time.hpp"

namespace mayfly::qemu {
namespace {

constexpr const char* program = "qemu-system-x86_64";
// QEMU needs this much for its own code and buffers, and for the emulator's translations.
constexpr std::int64_t qemu_memory = 256 * mib;
// QEMU needs this many threads beside one for each core. It reads its disk with up to 64.
constexpr std::int64_t qemu_tasks = 96;
constexpr std::int64_t guest_kernel_mebibytes = 112;

// The guest's kernel needs memory beside the sandbox's, and its tables grow with that memory.
std::int64_t machine_mebibytes(const SandboxSpec& spec) {
  const std::int64_t memory = spec.limits.memory.count;
  const std::int64_t kernel_tables = memory / 16;
  return guest_kernel_mebibytes + (memory + kernel_tables) / mib;
}

std::int64_t machine_cores(const SandboxSpec& spec) {
  return (cpu_quota_of(spec.limits) + wire::cpu_period - 1) / wire::cpu_period;
}

// /dev/kvm may open even where no machine can run, so the CPU's flags are checked too.
bool has_kvm() {
  const std::string cpu = read_small_file("/proc/cpuinfo");
  return eaccess("/dev/kvm", R_OK | W_OK) == 0 && (contains(cpu, " vmx") || contains(cpu, " svm"));
}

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

// An emulated machine has the host's time-stamp counter. On a busy host its kernel fails to measure
// that counter's rate, and hangs. These arguments give it the rate.
std::string clock_arguments() {
  const CounterSample first = sample_counter();
  std::this_thread::sleep_for(20ms);
  const CounterSample last = sample_counter();
  const double kilohertz =
      static_cast<double>(last.ticks - first.ticks) / to_millis(last.time - first.time);
  return fmt::format("no_timer_check tsc=reliable tsc_early_khz={:.0f}", kilohertz);
}
#else
std::string clock_arguments() { return {}; }
#endif

// In an option's value, QEMU reads two commas as one.
std::string escape_commas(const std::string& value) {
  std::string escaped;
  for (const char letter : value) {
    escaped += letter;
    if (letter == ',') escaped += ',';
  }
  return escaped;
}

// Returns the option that makes QEMU run as nobody. QEMU 9.1 renamed it.
wire::Texts drop_root_option(const std::string& help_text) {
  if (contains(help_text, "\n-runas")) return {"-runas", "65534:65534"};
  return {"-run-with", "user=65534:65534"};
}

class QemuDriver : public local::ProgramDriver {
 public:
  explicit QemuDriver(std::string runtime)
      : runtime_(std::move(runtime)), uses_kvm_(traits_of(runtime_).needs_kvm) {}

  Expected<std::string> check(const PolicySpec& /*policy*/,
                              const std::stop_token& /*stop*/) override {
    const auto qemu = find_qemu();
    if (!qemu) return failure(qemu);
    const auto help_text = local::run_tool({*qemu, "-help"});
    if (!help_text) return failure(help_text);
    const auto kernel = find_kernel();
    if (!kernel) return failure(kernel);

    const std::lock_guard lock(mutex_);
    kernel_ = *kernel;
    if (!uses_kvm_) clock_arguments_ = clock_arguments();
    drop_root_option_ = drop_root_option(*help_text);
    return fmt::format("{} with {}", *qemu, kernel->image);
  }

  [[nodiscard]] wire::Confinement::Work supervisor_work() const override {
    return wire::Confinement::root;
  }

  // The host's cgroup holds the machine as a whole.
  [[nodiscard]] local::CgroupLimits cgroup_limits(const SandboxSpec& spec) const override {
    local::CgroupLimits limits = local::cgroup_limits_of(spec);
    if (limits.memory) limits.memory = machine_mebibytes(spec) * mib + qemu_memory;
    if (limits.cpu_quota) limits.cpu_quota = machine_cores(spec) * wire::cpu_period;
    if (limits.tasks) limits.tasks = qemu_tasks + machine_cores(spec);
    return limits;
  }

  Expected<void> start(const SandboxSpec& spec, const local::Instance& instance,
                       local::Keeper& keeper, local::Streams& /*streams*/,
                       const std::stop_token& /*stop*/) override {
    // Other launches wait here while the first one makes the disk.
    const std::lock_guard lock(mutex_);
    if (!initrd_folder_.lock) {
      auto made = find_or_make_initrd(kernel_, instance.supervisor_layer);
      if (!made) return failure(made);
      initrd_folder_ = std::move(*made);
    }
    const auto disk = find_or_make_disk(*instance.image);
    if (!disk) return failure(disk);
    keeper.start({.argv = command(spec, *disk), .joins = instance.cgroup_join_files});
    return {};
  }

 private:
  // Checks all that the host needs apart from a kernel, and returns QEMU's path.
  [[nodiscard]] Expected<std::string> find_qemu() const {
    if (std::string_view(MAYFLY_ARCHITECTURE) != "x86_64") {
      return fail("runtime_missing", "the runtime qemu is for x86-64 only", "Use runsc here.");
    }
    if (uses_kvm_ && !has_kvm()) {
      return fail("runtime_missing", "the runtime qemu needs KVM, and this host has none",
                  "Turn on virtualisation (in a cloud, nested), or use runsc. For tests there is "
                  "`runtime: qemu-emulated`, which is slow and no security boundary.");
    }
    const auto is_root = local::require_root("the runtime " + runtime_);
    if (!is_root) return failure(is_root);
    const auto mke2fs = local::require_program(runtime_, "mke2fs", "e2fsprogs");
    if (!mke2fs) return failure(mke2fs);
    return local::require_program(runtime_, program, "qemu-system-x86");
  }

  [[nodiscard]] wire::Texts command(const SandboxSpec& spec, const std::string& disk) const {
    const std::string kernel_arguments = fmt::format(
        "console=ttyS0 loglevel=1 panic=-1 reboot=t cryptomgr.notests {} rdinit={} -- boot",
        clock_arguments_, supervisor_command().front());
    const std::string drive =
        "id=image,if=none,format=raw,readonly=on,file.driver=file,file.locking=off,"
        "file.filename=" +
        escape_commas(disk);
    const std::vector<wire::Texts> options{
        {"-nodefaults", "-no-user-config", "-no-reboot"},
        drop_root_option_,
        {"-machine", "microvm"},
        {"-accel", uses_kvm_ ? "kvm" : "tcg,tb-size=128"},
        {"-cpu", uses_kvm_ ? "host,-vmx,-svm" : "max,la57=off"},
        {"-smp", std::to_string(machine_cores(spec))},
        {"-m", std::to_string(machine_mebibytes(spec))},
        {"-display", "none"},
        {"-sandbox", "on,obsolete=deny,spawn=deny,resourcecontrol=deny"},
        {"-kernel", kernel_.image},
        {"-initrd", initrd_folder_.path + "/initrd"},
        {"-append", kernel_arguments},
        {"-chardev", "socket,id=frames,fd=0"},
        {"-chardev", "socket,id=console,fd=2"},
        {"-serial", "chardev:console"},
        {"-device", "virtio-serial-device,max_ports=2"},
        {"-device", "virtserialport,chardev=frames,nr=1"},
        {"-drive", drive},
        {"-device", "virtio-blk-device,drive=image"}};

    wire::Texts argv{find_program(program)};
    for (const wire::Texts& option : options) argv.insert(argv.end(), option.begin(), option.end());
    return argv;
  }

  const std::string runtime_;
  const bool uses_kvm_;
  std::mutex mutex_;  // Guards the members below.
  Kernel kernel_;
  std::string clock_arguments_;
  wire::Texts drop_root_option_;
  cache::LockedFolder initrd_folder_;
};

}  // namespace

std::unique_ptr<local::Driver> make_driver(const std::string& runtime) {
  return std::make_unique<QemuDriver>(runtime);
}

}  // namespace mayfly::qemu
