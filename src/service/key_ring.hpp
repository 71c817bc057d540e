#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "service/key_file.hpp"

namespace mayfly::service {

/// A key file as a server sees it: it is read again whenever it has changed. Thread-safe.
class KeyRing {
 public:
  explicit KeyRing(std::string path) : path_(std::move(path)) {}

  /// These two return nothing for a key that is unknown or has expired. While the file is broken,
  /// they fail for every key with "invalid_key_file".
  [[nodiscard]] Expected<std::optional<Key>> find_by_secret(std::string_view secret);
  [[nodiscard]] Expected<std::optional<Key>> find_by_id(const std::string& id);

  /// Whether the key is known to have been revoked, or to have expired. A file that is broken or
  /// has only just changed shows nothing, since someone may be in the middle of writing it.
  [[nodiscard]] bool has_ended(const std::string& id);
  /// The expiry of each key that has one, by the key's name.
  [[nodiscard]] std::map<std::string, Timestamp> expiries();

 private:
  struct Snapshot {
    std::string stamp;  ///< The file's inode, size and change time.
    /// Whether the file had been unchanged for so long that any later change gives a new stamp.
    bool was_settled = false;
    Expected<StoredKeys> keys;
  };

  [[nodiscard]] std::shared_ptr<const Snapshot> current();

  const std::string path_;
  std::mutex mutex_;  // This guards only the pointer. The file is read outside it.
  std::shared_ptr<const Snapshot> snapshot_;
};

}  // namespace mayfly::service
