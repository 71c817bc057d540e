#pragma once

#include <spawn.h>

#include <csignal>
#include <string>
#include <vector>

/// For starting programs. The static programs use these too.
namespace mayfly {

/// An argv or environment for exec, which lasts as long as the texts do.
[[nodiscard]] inline std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

/// Initialises attributes for a child that has no signal blocked or ignored, with more flags.
inline void init_with_default_signals(posix_spawnattr_t& attributes, int flags) {
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(
      &attributes, static_cast<short>(flags | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF));
}

}  // namespace mayfly
