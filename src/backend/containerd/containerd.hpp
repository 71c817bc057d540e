#pragma once

#include "backend/images/finder.hpp"
#include "backend/local/program_driver.hpp"

namespace mayfly::containerd {

/// Returns a driver that has containerd start the runtime. The two share folders, so containerd
/// must be on this host.
[[nodiscard]] std::unique_ptr<local::Driver> make_driver(const std::string& runtime,
                                                         const RunnerOptions& options);

/// Returns the images in mayfly's namespace of containerd, as a source for the cache.
[[nodiscard]] std::unique_ptr<images::Source> make_image_source(const RunnerOptions& options);

}  // namespace mayfly::containerd
