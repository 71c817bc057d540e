#pragma once

#include <memory>

#include "backend/backend.hpp"
#include "backend/images/finder.hpp"
#include "backend/local/driver.hpp"

namespace mayfly::local {

/// Returns a backend that starts the policy's first runtime without Docker. mayfly itself makes the
/// sandboxes' cgroups and roots, and removes them. It sweeps at its first use and every minute.
[[nodiscard]] std::unique_ptr<Backend> make_backend(const PolicySpec& policy,
                                                    std::unique_ptr<Driver> driver,
                                                    images::Sources sources,
                                                    const RunnerOptions& options);

}  // namespace mayfly::local
