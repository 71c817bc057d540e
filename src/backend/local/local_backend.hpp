#pragma once

#include "backend/backend.hpp"
#include "backend/images/finder.hpp"
#include "backend/local/driver.hpp"

namespace mayfly::local {

/// A backend for the policy's first runtime that needs no Docker: its sandboxes' cgroups, roots and
/// removal are mayfly's own work. It sweeps when it is first used, and every minute after.
[[nodiscard]] std::unique_ptr<Backend> make_backend(const PolicySpec& policy,
                                                    std::unique_ptr<Driver> driver,
                                                    images::Sources sources,
                                                    const RunnerOptions& options);

/// The part of a plan that follows from the policy and the image alone. A pure function.
[[nodiscard]] Plan plan_for(const PolicySpec& policy, const Fit& fit, const images::Image* image,
                            std::chrono::seconds lifetime);

}  // namespace mayfly::local
