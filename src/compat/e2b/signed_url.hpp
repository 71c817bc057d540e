#pragma once

#include "compat/e2b/sandbox_table.hpp"

// The URLs that E2B's clients sign with a sandbox's token, to download or upload one file.
namespace mayfly::compat::e2b {

constexpr const char* signature_parameter = "signature";

/// Finds the sandbox whose token has signed this operation on this path. The URL names no sandbox,
/// so this computes one short hash for each. Fails with "unauthorized".
[[nodiscard]] Expected<LifecycleHandle> find_signer(const SandboxTable& table,
                                                    const Exchange& exchange);

/// Fails with "unauthorized" if the URL's time has passed.
[[nodiscard]] Expected<void> check_not_expired(const Exchange& exchange);

}  // namespace mayfly::compat::e2b
