#pragma once

#include "backend/local/program_driver.hpp"

namespace mayfly::oci {

/// Returns a driver that starts runc, runsc or their like as a child of the keeper, with no daemon.
[[nodiscard]] std::unique_ptr<local::Driver> make_driver(const std::string& runtime);

}  // namespace mayfly::oci
