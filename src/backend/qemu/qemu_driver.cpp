#include "backend/qemu/qemu_driver.hpp"

#include <fmt/core.h>

#include <mutex>
#include <thread>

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
// For QEMU's own code and buffers, and the emulator's translations.
constexpr std::int64_t qemu_memory = 256 * mib;

// The guest's kernel needs this much beside the sandbox, and its tables grow with the memory.
std::int64_t machine_mebibytes(const wire::Confinement& confinement) {
  return 112 + (confinement.memory_bytes + confinement.memory_bytes / 16) / mib;
}

std::int64_t machine_cores(const wire::Confinement& confinement) {
  return (confinement.cpu_quota + wire::cpu_period - 1) / wire::cpu_period;
}

// /dev/kvm may open where no machine can run.
bool has_kvm() {
  const std::string cpu = read_small_file("/proc/cpuinfo");
  return eaccess("/dev/kvm", R_OK | W_OK) == 0 && (contains(cpu, " vmx") || contains(cpu, " svm"));
}

// An emulated machine has the host's time-stamp counter. On a busy host its kernel fails to measure
// that, and hangs.
std::string clock_arguments() {
#ifdef __x86_64__
  const auto sample = [] {
    while (true) {
      const Deadline time = Clock::now();
      const auto ticks = __builtin_ia32_rdtsc();
      if (Clock::now() - time < 20us) return std::pair(time, ticks);
    }
  };
  const auto [start, first] = sample();
  std::this_thread::sleep_for(20ms);
  const auto [end, last] = sample();
  return fmt::format("no_timer_check tsc=reliable tsc_early_khz={:.0f}",
                     static_cast<double>(last - first) / to_millis(end - start));
#else
  return {};
#endif
}

// In an option's value a comma is written twice.
std::string escaped(const std::string& path) {
  std::string text;
  for (const char letter : path) text.append(letter == ',' ? 2 : 1, letter);
  return text;
}

class QemuDriver : public local::Driver {
 public:
  explicit QemuDriver(std::string runtime) : runtime_(std::move(runtime)) {}

  Expected<std::string> check(const PolicySpec& /*policy*/,
                              const std::stop_token& /*stop*/) override {
    if (std::string_view(MAYFLY_ARCHITECTURE) != "x86_64")
      return fail("runtime_missing", "the runtime qemu is for x86-64 only", "Use runsc here.");
    if (runtime_ == "qemu" && !has_kvm()) {
      return fail("runtime_missing", "the runtime qemu needs KVM, and this host has none",
                  "Turn on virtualisation (in a cloud, nested), or use runsc. For tests there is "
                  "`runtime: qemu-emulated`, which is slow and no security boundary.");
    }
    const auto help =
        local::need_root("the runtime " + runtime_)
            .and_then([&] { return local::need_program(runtime_, "mke2fs", "e2fsprogs"); })
            .and_then([&](auto&& /*path*/) {
              return local::need_program(runtime_, program, "qemu-system-x86");
            })
            .and_then([](const std::string& path) {
              return local::run_tool({path, "-help"});
            });
    const auto kernel = help.and_then([](auto&& /*text*/) { return find_kernel(); });
    if (!kernel) return failure(kernel);
    const std::lock_guard lock(mutex_);
    kernel_ = *kernel;
    if (runtime_ != "qemu") clock_ = clock_arguments();
    // QEMU 9.1 renamed it.
    as_nobody_ = contains(*help, "\n-runas") ? wire::Texts{"-runas", "65534:65534"}
                                             : wire::Texts{"-run-with", "user=65534:65534"};
    return fmt::format("{} with {}", find_program(program), kernel->image);
  }

  void prepare(local::Plan& plan, wire::Leftovers& /*leftovers*/) const override {
    plan.confinement.work = wire::Confinement::root;
    const std::int64_t cores = machine_cores(plan.confinement);
    local::CgroupLimits& limits = plan.limits;
    if (limits.memory) limits.memory = machine_mebibytes(plan.confinement) * mib + qemu_memory;
    if (limits.cpu_quota) limits.cpu_quota = cores * wire::cpu_period;
    // QEMU reads its disk with up to 64 threads.
    if (limits.tasks) limits.tasks = 96 + cores;
  }

  Expected<void> start(const local::Plan& plan, local::Keeper& keeper, local::Streams& /*streams*/,
                       const std::stop_token& /*stop*/) override {
    // The others wait while the first makes the disk.
    const std::lock_guard lock(mutex_);
    if (!initrd_.lock) {
      auto made = first_file_system(kernel_, plan.layer);
      if (!made) return failure(made);
      initrd_ = std::move(*made);
    }
    return disk_of(*plan.image).map([&](const std::string& disk) {
      keeper.start({command(plan.confinement, disk), plan.joins});
    });
  }

 private:
  [[nodiscard]] wire::Texts command(const wire::Confinement& confinement,
                                    const std::string& disk) const {
    const bool kvm = runtime_ == "qemu";
    wire::Texts argv{find_program(program), "-nodefaults", "-no-user-config", "-no-reboot"};
    argv.insert(argv.end(), as_nobody_.begin(), as_nobody_.end());
    for (const auto& [option, value] : std::initializer_list<std::pair<const char*, std::string>>{
             {"-machine", "microvm"},
             {"-accel", kvm ? "kvm" : "tcg,tb-size=128"},
             {"-cpu", kvm ? "host,-vmx,-svm" : "max,la57=off"},
             {"-smp", std::to_string(machine_cores(confinement))},
             {"-m", std::to_string(machine_mebibytes(confinement))},
             {"-display", "none"},
             {"-sandbox", "on,obsolete=deny,spawn=deny,resourcecontrol=deny"},
             {"-kernel", kernel_.image},
             {"-initrd", initrd_.path + "/initrd"},
             {"-append", fmt::format("console=ttyS0 loglevel=1 panic=-1 reboot=t cryptomgr.notests "
                                     "{} rdinit={} -- boot",
                                     clock_, local::supervisor_command().front())},
             {"-chardev", "socket,id=frames,fd=0"},
             {"-chardev", "socket,id=console,fd=2"},
             {"-serial", "chardev:console"},
             {"-device", "virtio-serial-device,max_ports=2"},
             {"-device", "virtserialport,chardev=frames,nr=1"},
             {"-drive",
              "id=image,if=none,format=raw,readonly=on,file.driver=file,file.locking=off,file."
              "filename=" +
                  escaped(disk)},
             {"-device", "virtio-blk-device,drive=image"}})
      argv.insert(argv.end(), {option, value});
    return argv;
  }

  const std::string runtime_;
  std::mutex mutex_;
  Kernel kernel_;
  std::string clock_;
  wire::Texts as_nobody_;
  cache::Held initrd_;
};

}  // namespace

std::unique_ptr<local::Driver> make_driver(const std::string& runtime) {
  return std::make_unique<QemuDriver>(runtime);
}

}  // namespace mayfly::qemu
