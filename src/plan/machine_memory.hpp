#pragma once

#include "base/units.hpp"
#include "policy/runtime_traits.hpp"

/// How much memory a sandbox takes beside its own, where mayfly runs it in a microVM. `limit` is
/// the sandbox's memory limit.
namespace mayfly {

/// Returns the size of the microVM, a whole number of mebibytes with room for the guest's kernel.
[[nodiscard]] Bytes machine_memory(Bytes limit);

/// Returns the most that the sandbox can take on the host. Without a microVM, that is the limit.
[[nodiscard]] Bytes memory_on_host(const RuntimeTraits& runtime, Bytes limit);

/// The same, under whichever of the policy's runtimes takes the most.
[[nodiscard]] Bytes memory_on_host(const PolicySpec& policy, Bytes limit);

}  // namespace mayfly
