#pragma once

#include <chrono>
#include <memory>
#include <set>
#include <span>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "backend/checkup.hpp"
#include "base/embedded.hpp"
#include "base/time.hpp"
#include "mayfly/error.hpp"
#include "mayfly/runner.hpp"
#include "policy/spec.hpp"

namespace mayfly {

/// What a sandbox really got.
struct SandboxFacts {
  std::string id;
  std::string runtime;
  std::string image;
  std::string image_id;
  std::vector<std::string> warnings;
  /// Limits that the policy waives, and that the runtime was not asked for.
  std::set<std::string> unenforced{};
};

/// Whether the kernel killed a process of a sandbox for memory.
enum class MemoryKill {
  no,
  yes,
  presumed,  ///< The whole sandbox was killed, on a host that can lose the report of why.
};

/// How hard to look for a kill for memory.
enum class Suspicion {
  none,      ///< What the engine has already told is enough.
  possible,  ///< Ask the engine.
  likely,    ///< Ask, and give a late report a moment to come.
};

/// Owns one started sandbox and the byte stream to its supervisor. The destructor has the sandbox
/// removed, and does not wait for that. One thread at a time; it must not outlive its Backend.
class Lease {
 public:
  virtual ~Lease() = default;

  [[nodiscard]] virtual const SandboxFacts& facts() const = 0;

  /// To poll, once read or write could do nothing.
  [[nodiscard]] virtual int fd() const = 0;
  [[nodiscard]] virtual int write_fd() const { return fd(); }
  /// Appends some of what has arrived, without waiting. False once the stream has ended.
  [[nodiscard]] virtual bool read(std::string& bytes) = 0;
  /// Returns how many bytes were taken, without waiting.
  [[nodiscard]] virtual std::size_t write(std::string_view bytes) = 0;
  /// What the runtime said beside the stream, for when the supervisor never spoke.
  [[nodiscard]] virtual std::string diagnostics() const = 0;

  /// Fails if the engine cannot tell.
  [[nodiscard]] virtual Expected<MemoryKill> killed_for_memory(Suspicion suspicion) = 0;

  /// The CPU time that the whole sandbox has used, as the host counts it. It may take a second,
  /// and is safe beside the other calls.
  [[nodiscard]] virtual Expected<std::chrono::nanoseconds> cpu_time(
      const std::stop_token& stop) = 0;

  /// Says that the supervisor is sound and will exit when the stream closes, which is cheaper
  /// than a kill. The sandbox is still removed by force if it does not.
  virtual void expect_clean_exit() = 0;
};

struct Launch {
  std::string language;
  /// After this long it may be swept, whoever owns it.
  std::chrono::seconds lifetime{};
  /// Takes the slower start that leaves loopback and its name to the engine.
  bool engine_loopback = false;
  /// To add to the sandbox's own.
  std::vector<std::string> warnings{};
};

/// Makes sandboxes for one policy. Thread-safe. Its destructor waits until they are removed.
class Backend {
 public:
  virtual ~Backend() = default;

  [[nodiscard]] virtual Expected<std::unique_ptr<Lease>> launch(const Launch& launch,
                                                                const std::stop_token& stop) = 0;
  /// False once it is known that a launch would get another image or runtime. An engine that does
  /// not answer shows no such thing. It never pulls, and is cheap while nothing changes.
  [[nodiscard]] virtual bool is_current(const std::string& language, const SandboxFacts& facts,
                                        const std::stop_token& stop) = 0;
  /// For a Python sandbox whose image has no bytecode: derives an image that has it, at most once.
  /// True if a launch now gets that image. It may take minutes.
  [[nodiscard]] virtual bool compile_bytecode(const std::string& language,
                                              const SandboxFacts& facts,
                                              const std::stop_token& stop) = 0;
  /// Fails if the engine does not answer.
  [[nodiscard]] virtual Expected<void> ping() = 0;
  /// Fails if the engine does not answer, or if the host lacks the runtime. It changes nothing.
  [[nodiscard]] virtual Expected<void> check_runtime(const std::stop_token& stop) = 0;
  /// Whether the host is known to have its engine, even if that is down now.
  [[nodiscard]] virtual bool has_found_engine() const = 0;
  /// Says what the host has and lacks for the policy. It starts no sandbox, and only reads.
  virtual void examine(Checkup& checkup) = 0;
};

/// More launches at once would only stretch each towards its deadline.
[[nodiscard]] inline std::size_t max_launches() {
  return std::max(8U, 2 * std::thread::hardware_concurrency());
}

/// The supervisor, and each language's bootstrap, by their paths in the sandbox's volume.
EmbeddedFiles guest_files();

}  // namespace mayfly
