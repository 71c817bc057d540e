#pragma once

#include "wire/messages.hpp"

/// The interface between the host and a sandbox's keeper, which keeper/main.cpp describes.
namespace mayfly::wire {

/// The keeper's socket to the host. A `spawn` frame holds a `Start`. A `done` frame says that the
/// host has cleaned up itself, so the keeper skips the commands in `Leftovers`.
constexpr int lifeline_fd = 3;
/// The sandbox's folder. It stays locked for as long as a process is responsible for the sandbox.
constexpr int lock_fd = 4;
constexpr const char* leftovers_file = "leftovers";

/// This lifetime, of a hundred years, is for what stays until mayfly lets go of it.
constexpr Number as_long_as_mayfly = Number{100} * 365 * 24 * 60 * 60;

/// Everything that a sandbox can leave behind, apart from its folder. The host writes this list to
/// `leftovers_file` in that folder before it makes any of these things.
struct Leftovers {
  Number lifetime_seconds = 0;
  Texts cgroups;
  Texts commands;  ///< Each is a program's path and its arguments, with a NUL after every word.
  Texts files;
  auto fields() { return std::tie(lifetime_seconds, cgroups, commands, files); }
};

/// A program for the keeper to start.
struct Start {
  Texts argv;
  Texts joins{};  ///< The program joins a cgroup by writing "0" to each of these files.
  /// The folders of the image's layers, the topmost first. If there are any, "root" in the
  /// sandbox's folder becomes a writable overlay of them.
  Texts layers{};
  /// If this is set, the program is a jailer, and this path in the sandbox's folder becomes a tmpfs
  /// that only it sees. It gets an empty network and no stdin, and its stdout joins its stderr.
  std::string jail{};
  /// Each of these absolute paths is mounted read-only in the jail, under the name of its file.
  Texts jail_files{};
  auto fields() { return std::tie(argv, joins, layers, jail, jail_files); }
};

}  // namespace mayfly::wire
