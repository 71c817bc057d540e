#pragma once

#include <memory>

#include "backend/local/driver.hpp"

/// `runtime: fork`, whose parts docs/fork.md describes.
namespace mayfly::forking {

[[nodiscard]] std::unique_ptr<local::Driver> make_driver(const PolicySpec& policy);

}  // namespace mayfly::forking
