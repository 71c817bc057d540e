#pragma once

#include "lint/value.hpp"

namespace mayfly::linter {

/// Applies a Compose service's own keys to the container, on top of what it has inherited through
/// `extends`. `root` is the top of the service's file, where networks and volumes are declared.
void read_compose_service(const Value& service, const Value& root, Container& container);

}  // namespace mayfly::linter
