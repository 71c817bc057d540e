#pragma once

#include <chrono>
#include <optional>
#include <string_view>

#include "base/units.hpp"
#include "policy/spec.hpp"

namespace mayfly {

/// What answers a guest's system calls.
enum class KernelKind {
  host,             ///< The host's own kernel, behind mayfly's system-call filter.
  gvisor,           ///< gVisor's kernel, which runs in user space.
  virtual_machine,  ///< The kernel of a virtual machine.
  wasi,             ///< A WebAssembly engine. The guest makes no system call itself.
  unknown,          ///< mayfly does not know the runtime, and treats it like `host`.
};

/// What starts a runtime's sandboxes.
enum class Launcher {
  engine,  ///< Docker, Podman or containerd, or with `--engine oci` the runtime's own program.
  bubblewrap,
  firejail,
  fork,  ///< mayfly itself, which forks each Python from a template.
  qemu,
  firecracker,
  wasmer,
};

/// What mayfly knows about a runtime. Code asks for a trait wherever one tells runtimes apart.
struct RuntimeTraits {
  KernelKind kernel = KernelKind::unknown;
  Launcher launcher = Launcher::engine;
  /// Why the runtime does not suit code from strangers, worded to follow "which". It is empty where
  /// no reason is known.
  std::string_view weakness{};
  /// Whether it is not built to contain untrusted code. Sharing the kernel is not enough for that.
  bool is_for_development = false;
  bool needs_kvm = false;
  /// Whether containerd's standard shim starts this runtime when it is given no other program.
  bool is_containerd_default = false;
  /// How long a sandbox may take from its launch to its supervisor's hello.
  std::chrono::seconds start_limit{20};
  /// What the monitor, the program that runs a microVM, needs beside the machine's memory. It is
  /// set only where mayfly starts that program itself.
  std::optional<Bytes> monitor_memory{};

  bool operator==(const RuntimeTraits&) const = default;
  [[nodiscard]] bool is_gvisor() const { return kernel == KernelKind::gvisor; }
  /// Whether the guest is known to run on the host's kernel.
  [[nodiscard]] bool shares_kernel() const { return kernel == KernelKind::host; }
  [[nodiscard]] bool has_own_kernel() const {
    return kernel == KernelKind::gvisor || kernel == KernelKind::virtual_machine;
  }
  [[nodiscard]] bool needs_engine() const { return launcher == Launcher::engine; }
  /// Whether the guest is a WebAssembly module. Such a runtime has no sessions.
  [[nodiscard]] bool runs_modules() const { return kernel == KernelKind::wasi; }
};

/// Looks a runtime up by its name in a policy or in an engine's configuration.
[[nodiscard]] RuntimeTraits traits_of(std::string_view runtime);

/// The same, but a runtime that mayfly does not know is judged by the policy's `own_kernel`.
[[nodiscard]] RuntimeTraits traits_of(const PolicySpec& policy, std::string_view runtime);

/// Whether the policy's guests are WebAssembly modules. Such a policy lists no other runtime.
[[nodiscard]] bool runs_modules(const PolicySpec& policy);

}  // namespace mayfly
