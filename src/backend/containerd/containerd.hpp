#pragma once

#include "backend/images/finder.hpp"
#include "backend/local/driver.hpp"

namespace mayfly::containerd {

/// Has containerd start a runtime. It shares folders with containerd, so both are on one host.
[[nodiscard]] std::unique_ptr<local::Driver> make_driver(const std::string& runtime,
                                                         const RunnerOptions& options);

/// The images in our namespace.
[[nodiscard]] std::unique_ptr<images::Source> make_image_source(const RunnerOptions& options);

}  // namespace mayfly::containerd
