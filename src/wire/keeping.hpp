#pragma once

#include "wire/messages.hpp"

/// What the host tells a sandbox's keeper; see keeper/main.cpp.
namespace mayfly::wire {

/// The keeper's socket to the host. A `spawn` frame holds a Start, and `done` says that the host
/// has done what the commands in Leftovers would.
constexpr int lifeline_fd = 3;
/// The sandbox's folder, locked for as long as someone looks after it.
constexpr int lock_fd = 4;
constexpr const char* leftovers_file = "leftovers";

/// All that a sandbox can leave behind, beside its folder. It is written there before any exists.
struct Leftovers {
  Number lifetime_seconds = 0;
  Texts cgroups;
  Texts commands;  ///< Each is a program's path and its arguments, with a NUL after every word.
  Texts files;
  auto fields() { return std::tie(lifetime_seconds, cgroups, commands, files); }
};

struct Start {
  Texts argv;
  Texts joins{};  ///< Cgroup files, which take a process that writes "0" to them.
  /// Folders, the topmost first. If there are any, "root" in the sandbox's folder becomes a
  /// writable overlay of them.
  Texts layers{};
  auto fields() { return std::tie(argv, joins, layers); }
};

}  // namespace mayfly::wire
