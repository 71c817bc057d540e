#pragma once

#include <cstddef>
#include <cstdint>

#include "base/units.hpp"
#include "compat/e2b/sandbox_table.hpp"

// What the files of the control routes share.
namespace mayfly::compat::e2b {

constexpr std::size_t max_metadata = 64 * kib;

/// The fields that every description of a sandbox starts with.
[[nodiscard]] Json identity_json(const Lifecycle& sandbox);
/// The policy's CPUs, as the whole number that E2B's clients need.
[[nodiscard]] std::int64_t cpu_count(const Lifecycle& sandbox);

[[nodiscard]] Expected<Response> show_sandbox(Exchange& exchange, Lifecycle& sandbox);
[[nodiscard]] Expected<Response> list_sandboxes(Service& service, const SandboxTable& table,
                                                Exchange& exchange);
[[nodiscard]] Expected<Response> show_metrics(Service& service, Exchange& exchange,
                                              Lifecycle& sandbox);

}  // namespace mayfly::compat::e2b
