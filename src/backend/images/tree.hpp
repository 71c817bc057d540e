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

  /// A regular file, to read; empty if there is none.
  [[nodiscard]] Fd open_file(const std::string& path) const;
  /// These replace whatever else has the name. On false, errno says why.
  [[nodiscard]] bool put_folder(const std::string& path);
  [[nodiscard]] bool put_file(const std::string& path, std::string_view content);

 private:
  [[nodiscard]] Fd open_path(const std::string& path, int flags) const;
  /// The folder that holds the path, made if need be.
  [[nodiscard]] Fd parent_of(const std::string& path);
  [[nodiscard]] bool clear(const Fd& parent, const std::string& path, bool keep_folder) const;
  [[nodiscard]] bool add(archive* reader, archive_entry* entry, const std::string& path);
  [[nodiscard]] bool white_out(const Fd& parent, const std::string& path) const;
  void drop_lower(const std::string& folder, const std::string& path) const;

  Fd root_;
  std::set<std::string> unpacked_;  // by the present archive
  std::int64_t entries_ = 0;
  std::int64_t bytes_ = 0;
};

/// Without root, the guest owns every file. This takes away what only an owner could read.
void close_private_files(const std::string& folder);

/// "bad_image", with the usual fix.
[[nodiscard]] tl::unexpected<Error> bad_image(const std::string& name, const std::string& why);

}  // namespace mayfly::images
