#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <string>

#include "base/write_all.hpp"

namespace mayfly {

/// Exits with "cannot DOING: ERRNO" on stderr unless a step worked. It is meant for the set-up of
/// the static programs, where every failure is fatal.
inline void require(bool worked, const std::string& doing) {
  if (worked) return;
  write_all(STDERR_FILENO, "cannot " + doing + ": " + strerrordesc_np(errno) + "\n");
  _exit(1);
}

}  // namespace mayfly
