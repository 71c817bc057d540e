#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "service/key_file.hpp"

namespace mayfly::service {

/// A key file as a server sees it: it is read again whenever it has changed. Thread-safe.
class KeyRing {
 public:
  explicit KeyRing(std::string path) : path_(std::move(path)) {}

  /// Finds a key by the SHA-256 of its secret, or returns nothing. While the file is broken, this
  /// fails for every key with "invalid_key_file".
  [[nodiscard]] Expected<std::optional<Key>> find_by_hash(const std::string& hash);

 private:
  struct Snapshot {
    std::string stamp;  ///< The file's inode, size and change time.
    /// Whether the file had been unchanged for so long that any later change gives a new stamp.
    bool was_settled = false;
    Expected<std::vector<Key>> keys;
  };

  [[nodiscard]] std::shared_ptr<const Snapshot> current();

  const std::string path_;
  std::mutex mutex_;  // This guards only the pointer. The file is read outside it.
  std::shared_ptr<const Snapshot> snapshot_;
};

}  // namespace mayfly::service
