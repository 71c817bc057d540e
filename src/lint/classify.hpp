#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lint/model.hpp"

/// Pure functions that say how much a mount, a port, a host or a user exposes.
namespace mayfly::linter {

/// What a mount from the host gives a container, from the most dangerous to the least.
enum class MountKind {
  socket,       ///< A container engine's socket.
  system,       ///< One of the host's system folders.
  credentials,  ///< A home folder, or one that holds keys.
  host,         ///< Any other path outside the project.
  project,      ///< A path inside the project, or a harmless file such as /etc/localtime.
};
[[nodiscard]] MountKind classify_mount(const Mount& mount);

[[nodiscard]] bool is_on_every_interface(const Port& port);
/// Returns "the engine's API" or "a database" if the port's number or the container's image shows
/// that it leads to one, and otherwise an empty string.
[[nodiscard]] std::string_view service_behind(const Port& port, const std::vector<Text>& images);

/// What an entry of `network.allow` lets a guest reach.
enum class Reach {
  narrow,    ///< The public hosts of one owner.
  wide,      ///< A domain under which anyone can get a name.
  internal,  ///< Loopback or a private network.
  metadata,  ///< A cloud's metadata service.
};
[[nodiscard]] Reach classify_host(const std::string& host);

/// Whether the user in "user[:group]" is root, by name or by number.
[[nodiscard]] bool is_root(const std::string& user);

}  // namespace mayfly::linter
