#pragma once

#include <cstdint>
#include <string>

/// The steps by which a process gives up rights. A step that fails ends the process.
namespace mayfly::supervisor {

/// Returns the permitted set. If that cannot be read, it returns every capability.
[[nodiscard]] std::uint64_t held_capabilities();

void restrict_bounding_set(std::uint64_t allowed);
/// `held` becomes the permitted and the effective set.
void set_capabilities(std::uint64_t held, std::uint64_t inheritable = 0);
/// Raises these inheritable capabilities into the ambient set, so that they survive an exec.
void keep_through_exec(std::uint64_t capabilities);
/// Gives up new privileges, and loads the seccomp program unless it is empty.
void load_filter(const std::string& program);

}  // namespace mayfly::supervisor
