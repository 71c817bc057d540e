#pragma once

#include <unistd.h>

#include <cstdint>
#include <string>
#include <utility>

#include "wire/confinement.hpp"

/// The confinement that the runtime leaves to the supervisor. A step that fails ends the process.
namespace mayfly::supervisor {

/// Reads one frame from stdin, and nothing past it.
[[nodiscard]] std::string read_payload();

template <class Message>
[[nodiscard]] Message read_message() {
  auto message = wire::decode<Message>(read_payload());
  if (!message) _exit(1);
  return std::move(*message);
}

/// Applies the environment, the resource limits, the user and the seccomp filter to this process.
/// It and the program that it becomes keep `kept_capabilities`, which must be inheritable.
void confine(const wire::Confinement& confinement, std::uint64_t kept_capabilities = 0);

}  // namespace mayfly::supervisor
