#pragma once

#include <spawn.h>

#include <csignal>
#include <string>
#include <vector>

/// These functions help to start programs. They need no library, so the static programs use them.
namespace mayfly {

/// Builds an argv or an environment for exec. The pointers are valid as long as the texts are.
[[nodiscard]] inline std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

/// Initialises the attributes for a child that has no signal blocked or ignored. `flags` are
/// further POSIX_SPAWN_ flags. The caller destroys the attributes.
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
