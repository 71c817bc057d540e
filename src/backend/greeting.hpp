#pragma once

#include "backend/backend.hpp"
#include "wire/confinement.hpp"

namespace mayfly {

/// Sends the first frame to a supervisor that waits for one. A failure shows as the stream's end.
void greet(Lease& lease, const wire::Confinement& confinement);

}  // namespace mayfly
