#pragma once

#include "base/embedded.hpp"

namespace mayfly {

/// Returns the supervisor, followed by each language's bootstrap. Their names are their paths in
/// the sandbox's volume. The build generates this function.
EmbeddedFiles guest_files();

}  // namespace mayfly
