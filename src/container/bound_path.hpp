#pragma once

#include <functional>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "container/config.hpp"
#include "container/file_entry.hpp"
#include "container/peer.hpp"
#include "container/synced_file.hpp"
#include "mayfly/error.hpp"

namespace mayfly::container {

/// The host's side of a bind, whose source is a folder or one regular file.
///
/// Every call finds the source anew below its allowed folder, follows no link, and has only the
/// peer's rights. The paths of entries are relative to the source; the source itself has an empty
/// one. One thread may use it at a time.
class BoundPath {
 public:
  struct Changes {
    std::vector<FileEntry> entries;  ///< A folder comes before what is in it.
    /// Remove these before writing the entries. A folder comes after what was in it.
    std::vector<std::string> removed;
    /// One sentence for each new socket, pipe or device, which is not copied.
    std::vector<std::string> warnings;
  };

  /// Fails with "forbidden" unless the source is at or below one of the folders, and with
  /// "invalid_request" if it does not exist.
  [[nodiscard]] static Expected<std::unique_ptr<BoundPath>> open(
      const Bind& bind, const std::vector<std::string>& allowed_folders, const Peer& peer);

  [[nodiscard]] const Bind& bind() const { return bind_; }
  [[nodiscard]] bool is_folder() const { return is_folder_; }

  /// Leaves a path of the sandbox out of both directions' copies, if it lies below the target.
  void leave_out(const std::string& path);

  /// Gives `deliver` what has changed on the host since the last call. It gives everything at the
  /// first call, and after a delivery has failed. Fails with "forbidden", or with
  /// "request_too_large" if those files pass the limit in sum.
  [[nodiscard]] Expected<void> send_changes(Bytes limit,
                                            const std::function<Expected<void>(Changes)>& deliver);
  /// Makes the next `send_changes` give everything, for a new sandbox.
  void forget_what_was_read() { give_everything_ = true; }

  /// Takes all that the sandbox has at the target, and writes the regular files that the sandbox
  /// has changed since they were last read or written, while they fit the limit in sum. Returns a
  /// warning for each that it does not write.
  [[nodiscard]] std::vector<std::string> write_back(std::span<const FileEntry> entries,
                                                    Bytes limit);
  /// The size of the files that were last read or written, in sum.
  [[nodiscard]] Bytes synced_size() const;

 private:
  BoundPath(Bind bind, std::string real_source, Peer peer, bool is_folder);

  [[nodiscard]] bool is_change_by_sandbox(const FileEntry& entry) const;

  Bind bind_;
  std::string real_source_;  ///< The source's path, with no link in it.
  Peer peer_;
  bool is_folder_;
  std::vector<std::string> left_out_;  ///< These paths are relative to the source.
  SyncedFiles synced_;
  /// The paths and digests of the failed deliveries since the last whole one. Any of those versions
  /// may have reached the sandbox.
  std::set<std::pair<std::string, std::string>> maybe_delivered_;
  bool give_everything_ = true;
};

}  // namespace mayfly::container
