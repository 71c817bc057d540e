#pragma once

#include <cstring>
#include <string>

#include "base/write_all.hpp"

namespace mayfly {

/// For the static programs' set-up, where any failure is the end: unless the step worked, says why
/// on stderr and exits.
inline void require(bool worked, const std::string& doing) {
  if (worked) return;
  write_all(STDERR_FILENO, "cannot " + doing + ": " + strerrordesc_np(errno) + "\n");
  _exit(1);
}

}  // namespace mayfly
