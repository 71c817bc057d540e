#pragma once

#include <set>
#include <stop_token>
#include <string>

#include "base/fd.hpp"
#include "mayfly/error.hpp"

struct archive;
struct archive_entry;

namespace mayfly::images {

/// A folder that archives are unpacked into. The kernel resolves every path, and every link on the
/// way, as if the folder were the root, so nothing is read or written outside it.
class Tree {
 public:
  /// Makes the folder if need be.
  explicit Tree(const std::string& path);

  /// Unpacks a tar, compressed or not, over what is there, and obeys its whiteouts. Devices and the
  /// setuid and setgid bits are left out. `name` is for messages.
  [[nodiscard]] Expected<void> unpack(int tar, const std::string& name,
                                      const std::stop_token& stop);

  /// Opens a regular file for reading. The result is empty if there is none.
  [[nodiscard]] Fd open_file(const std::string& path) const;
  /// These replace whatever else has the name. If they return false, errno says why.
  [[nodiscard]] bool put_folder(const std::string& path);
  [[nodiscard]] bool put_file(const std::string& path, std::string_view content);

 private:
  [[nodiscard]] Fd open_path(const std::string& path, int flags) const;
  /// Opens the folder that holds the path, and makes it if need be.
  [[nodiscard]] Fd parent_of(const std::string& path);
  [[nodiscard]] bool add(archive* reader, archive_entry* entry, const std::string& path);
  [[nodiscard]] bool add_hard_link(const Fd& parent, const std::string& name,
                                   const char* target) const;
  void mark_parents_unpacked(const std::string& path);
  [[nodiscard]] bool apply_whiteout(const Fd& parent, const std::string& path) const;
  void remove_lower_entries(const std::string& folder, const std::string& path) const;

  Fd root_;
  std::set<std::string> unpacked_;  // The paths that the current archive has written.
  std::int64_t entries_ = 0;
  std::int64_t bytes_ = 0;
};

/// Makes the files that only their owner could read unreadable. Without root, the guest is the
/// owner of every file.
void close_private_files(const std::string& folder);

/// Returns the error "bad_image", with the usual fix.
[[nodiscard]] tl::unexpected<Error> bad_image(const std::string& name, const std::string& why);

}  // namespace mayfly::images
