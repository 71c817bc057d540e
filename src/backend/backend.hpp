#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "backend/common/checkup.hpp"
#include "base/time.hpp"
#include "mayfly/error.hpp"
#include "mayfly/runner.hpp"
#include "plan/host_info.hpp"
#include "plan/image_info.hpp"
#include "plan/sandbox_spec.hpp"
#include "policy/spec.hpp"

namespace mayfly {

/// Whether the kernel killed a process of a sandbox for memory.
enum class MemoryKill {
  no,
  yes,
  presumed,  ///< The whole sandbox was killed, on a host that can lose the report of why.
};

/// How hard to look for a kill for memory.
enum class OomCheck {
  cached,          ///< Use what the engine has already reported.
  query,           ///< Ask the engine.
  query_and_wait,  ///< Ask the engine, and give a late report a moment to arrive.
};

/// A sandbox's memory, as its cgroup counts it.
struct MemoryUse {
  Bytes total{};
  Bytes cache{};  ///< The part of the total that the kernel can drop and read again.
};

/// Owns one started sandbox and the byte stream to its supervisor. The destructor has the sandbox
/// removed, and does not wait for that. A lease must not outlive its Backend.
///
/// Thread safety: `read`, `write` and `diagnostics` are called by one thread at a time. Every other
/// function may be called from any thread, beside those three and beside each other.
class Lease {
 public:
  virtual ~Lease() = default;

  /// The sandbox's id and the spec that it was launched from. Neither ever changes.
  [[nodiscard]] virtual const std::string& id() const = 0;
  [[nodiscard]] virtual const SandboxSpec& spec() const = 0;

  /// The descriptors to poll once `read` or `write` could do nothing.
  [[nodiscard]] virtual int fd() const = 0;
  [[nodiscard]] virtual int write_fd() const { return fd(); }
  /// Appends some of what has arrived, without waiting. Returns false once the stream has ended.
  [[nodiscard]] virtual bool read(std::string& bytes) = 0;
  /// Returns how many bytes were taken, without waiting. A stream that has ended takes them all and
  /// discards them, so that `read` reports the end after whatever came before it.
  [[nodiscard]] virtual std::size_t write(std::string_view bytes) = 0;
  /// Returns what the runtime printed beside the stream, which explains a silent supervisor.
  [[nodiscard]] virtual std::string diagnostics() const = 0;

  /// Fails if the engine cannot tell. With `query_and_wait`, it also fails if the stream has ended
  /// through a fault of the engine's, so make that check before a loss is blamed on the guest.
  [[nodiscard]] virtual Expected<MemoryKill> killed_for_memory(OomCheck check) = 0;

  /// Returns the CPU time of the whole sandbox, as the host counts it. It may take a second.
  [[nodiscard]] virtual Expected<std::chrono::nanoseconds> cpu_time(
      const std::stop_token& stop) = 0;
  /// Returns the memory as it was at the last `cpu_time`, or later. It does not wait. It returns
  /// nothing on a host that does not count it.
  [[nodiscard]] virtual std::optional<MemoryUse> memory_use() const { return std::nullopt; }

  /// Says that the supervisor is sound and will exit when the stream closes, which is cheaper
  /// than a kill. The sandbox is still removed by force if it does not exit.
  virtual void expect_clean_exit() = 0;
};

struct LaunchOptions {
  /// After this long the sandbox may be swept, whoever owns it.
  std::chrono::seconds lifetime{};
  /// Sets the spec's `runtime.engine_loopback`, for a host that turns out to need it.
  bool engine_loopback = false;
  /// These are put before the spec's own warnings.
  std::vector<std::string> warnings{};
};

/// Returns the spec with the options' changes.
[[nodiscard]] SandboxSpec with_options(SandboxSpec spec, const LaunchOptions& options);

/// Makes sandboxes for one policy. Thread-safe. The destructor waits until they are removed.
class Backend {
 public:
  virtual ~Backend() = default;

  /// Looks at the host, and changes nothing on it. Fails if the engine does not answer, and with
  /// "runtime_missing" if the host has none of the policy's runtimes.
  [[nodiscard]] virtual Expected<void> probe(const std::stop_token& stop) = 0;

  /// Resolves the policy for the language on this host, and looks the language's image up. It pulls
  /// or unpacks the image if need be, and is cheap while nothing changes.
  [[nodiscard]] virtual Expected<SandboxSpec> find_spec(const Language& language,
                                                        const std::stop_token& stop) = 0;

  /// Starts a sandbox from a spec that `find_spec` gave, or from a changed copy of one. The caller
  /// must check the supervisor's hello with `verify_sandbox` before it sends any code.
  [[nodiscard]] virtual Expected<std::unique_ptr<Lease>> launch(const SandboxSpec& spec,
                                                                std::chrono::seconds lifetime,
                                                                const std::stop_token& stop) = 0;

  /// Does the work of `find_spec` and then of `launch`, which a backend may overlap.
  [[nodiscard]] virtual Expected<std::unique_ptr<Lease>> launch_for(
      const Language& language, const LaunchOptions& options, const std::stop_token& stop) = 0;

  /// Returns false once it is known that the language would get another image or runtime than the
  /// spec has. An engine that does not answer is no such evidence. It never pulls, and is cheap
  /// while nothing changes.
  [[nodiscard]] virtual bool is_current(const Language& language, const SandboxSpec& spec,
                                        const std::stop_token& stop) = 0;

  /// Derives an image with bytecode from a Python spec's image that has none, at most once. Returns
  /// true if `find_spec` gives the derived image from then on. It may take minutes.
  [[nodiscard]] virtual bool compile_bytecode(const Language& language, const SandboxSpec& spec,
                                              const std::stop_token& stop) = 0;

  /// Describes the image of that name as its author built it, or returns nothing if the host lacks
  /// it. It never pulls, and is cheap while nothing changes. It and `list_images` fail with
  /// "policy_unsupported" if the runtime has no images.
  [[nodiscard]] virtual Expected<std::optional<ImageInfo>> describe_image(
      const std::string& name, const std::stop_token& stop) = 0;

  /// Lists the host's images that have a name, whether or not the policy allows them. Only the id,
  /// names, time, size and labels of each are sure to be set.
  [[nodiscard]] virtual Expected<std::vector<ImageInfo>> list_images(
      const std::stop_token& stop) = 0;

  /// Fails if the engine does not answer.
  [[nodiscard]] virtual Expected<void> ping() = 0;

  /// Whether the host is known to have its engine, even if that engine is down at the moment.
  [[nodiscard]] virtual bool has_found_engine() const = 0;

  /// Reports what the host has and lacks for the policy. It starts no sandbox, and only reads.
  virtual void examine(Checkup& checkup) = 0;
};

}  // namespace mayfly
