#include "policy/runtime_traits.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace mayfly {
namespace {

// Engines register a runtime under many names, such as "io.containerd.runsc.v1" or "runsc-kvm".
enum class Match { whole_name, part_of_name };

struct Row {
  std::string_view name;
  Match match;
  RuntimeTraits traits;
};

constexpr RuntimeTraits gvisor{.kernel = KernelKind::gvisor};
constexpr std::string_view shares_the_kernel = "shares the host's kernel";
constexpr RuntimeTraits container{.kernel = KernelKind::host, .weakness = shares_the_kernel};
constexpr std::string_view for_development = "is for development, and shares the host's kernel";
// A virtual machine has to boot a kernel, which is slow where its host is a virtual machine too.
constexpr std::chrono::seconds boot_limit{60};
// QEMU needs this much for its own code and buffers, and for the emulator's translations.
constexpr Bytes qemu_memory{256 * mib};
// Firecracker needs this much for itself, the jail's copy of it, and the files that it reads.
constexpr Bytes firecracker_memory{64 * mib};

// The first row that matches a name applies.
constexpr std::array known_runtimes{
    Row{"runsc", Match::part_of_name, gvisor},
    Row{"gvisor", Match::part_of_name, gvisor},
    Row{"runc",
        Match::whole_name,
        {.kernel = KernelKind::host, .weakness = shares_the_kernel, .is_containerd_default = true}},
    Row{"runc", Match::part_of_name, container},
    Row{"crun", Match::whole_name, container},
    Row{"youki", Match::whole_name, container},
    Row{"nvidia", Match::whole_name, container},
    Row{"io.containerd.runtime.v1.linux", Match::whole_name, container},
    Row{"fork",
        Match::whole_name,
        {.kernel = KernelKind::host, .launcher = Launcher::fork, .weakness = shares_the_kernel}},
    Row{"bubblewrap",
        Match::whole_name,
        {.kernel = KernelKind::host,
         .launcher = Launcher::bubblewrap,
         .weakness = for_development,
         .is_for_development = true}},
    Row{"firejail",
        Match::whole_name,
        {.kernel = KernelKind::host,
         .launcher = Launcher::firejail,
         .weakness = for_development,
         .is_for_development = true}},
    Row{"qemu",
        Match::whole_name,
        {.kernel = KernelKind::virtual_machine,
         .launcher = Launcher::qemu,
         .needs_kvm = true,
         .start_limit = boot_limit,
         .monitor_memory = qemu_memory}},
    Row{"qemu-emulated",
        Match::whole_name,
        {.kernel = KernelKind::virtual_machine,
         .launcher = Launcher::qemu,
         .weakness = "QEMU's makers do not count as a security boundary",
         .is_for_development = true,
         .start_limit = boot_limit,
         .monitor_memory = qemu_memory}},
    Row{"firecracker",
        Match::whole_name,
        {.kernel = KernelKind::virtual_machine,
         .launcher = Launcher::firecracker,
         .needs_kvm = true,
         .start_limit = boot_limit,
         .monitor_memory = firecracker_memory}},
    Row{"wasm", Match::whole_name, {.kernel = KernelKind::wasi, .launcher = Launcher::wasmer}},
};

bool matches(const Row& row, std::string_view runtime) {
  return row.match == Match::whole_name ? runtime == row.name : contains(runtime, row.name);
}

}  // namespace

RuntimeTraits traits_of(std::string_view runtime) {
  for (const Row& row : known_runtimes) {
    if (matches(row, runtime)) return row.traits;
  }
  return {};
}

RuntimeTraits traits_of(const PolicySpec& policy, std::string_view runtime) {
  const RuntimeTraits known = traits_of(runtime);
  if (known.kernel != KernelKind::unknown) return known;
  if (std::ranges::count(policy.own_kernel, runtime) > 0) {
    return {.kernel = KernelKind::virtual_machine, .start_limit = boot_limit};
  }
  return {.weakness =
              "is not in the policy's `own_kernel`, and so counts as sharing the host's kernel"};
}

bool runs_modules(const PolicySpec& policy) {
  return policy.runtimes.size() == 1 && traits_of(policy.runtimes.front()).runs_modules();
}

}  // namespace mayfly
