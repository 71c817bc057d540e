#pragma once

#include <chrono>
#include <memory>
#include <stop_token>

#include "sandbox/kind.hpp"
#include "sandbox/sandbox.hpp"

namespace mayfly {

/// Gives sandboxes of one policy that are verified and have seen no code. Thread-safe.
class SandboxSource {
 public:
  virtual ~SandboxSource() = default;

  /// `extra_lifetime` is how long the sandbox may live beside the time that one run needs.
  [[nodiscard]] virtual Expected<std::unique_ptr<Sandbox>> acquire(
      const SandboxKind& kind, std::chrono::seconds extra_lifetime,
      const std::stop_token& stop) = 0;

  /// Returns false once it is known that a new sandbox would have another image or runtime.
  [[nodiscard]] virtual bool is_current(const SandboxKind& kind, const SandboxSpec& spec,
                                        const std::stop_token& stop) = 0;
};

}  // namespace mayfly
