#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "mayfly/session.hpp"
#include "wire/messages.hpp"

/// What a sandbox tells of its files, beyond what the public API has.
namespace mayfly {

struct FileDetails {
  FileInfo info;  ///< For a symbolic link, this is about the link itself.
  /// Where a link leads in the end, or empty if that is nowhere. It has not been checked, and must
  /// not be followed on the host.
  std::string link_target{};
  std::uint32_t target_mode = 0;  ///< The st_mode of what a link leads to.
  wire::Texts metadata{};         ///< See wire/metadata.hpp.
};

struct WatchRequest {
  std::string path;  ///< The folder.
  bool is_recursive = false;
  bool describes_entries = false;
};

/// A change in a watched folder.
struct FileEvent {
  wire::FileEvent::Kind kind = wire::FileEvent::created;
  std::string name;  ///< It is relative to the watched folder, which itself is ".".
  /// It is set if the request asked for it, and the entry was still there.
  std::optional<FileDetails> entry{};
};

}  // namespace mayfly
