#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mayfly/error.hpp"

namespace mayfly::server {

struct Key {
  std::string name;
  std::string sha256;
  std::vector<std::string> policies;  ///< Empty means the server's default alone.
};

/// An empty file has no keys. Fails with "invalid_key_file".
[[nodiscard]] Expected<std::vector<Key>> read_keys(const std::string& path);

/// These replace the file in one step, and are safe beside each other. add_key makes the file if
/// need be, and returns the key, which is stored nowhere.
[[nodiscard]] Expected<std::string> add_key(const std::string& path, const std::string& name,
                                            const std::vector<std::string>& policies);
[[nodiscard]] Expected<void> revoke_key(const std::string& path, const std::string& name);

/// A key file as a server sees it: read again whenever it has changed. Thread-safe.
class KeyRing {
 public:
  explicit KeyRing(std::string path) : path_(std::move(path)) {}

  /// The entry for a key, if it has one. While the file is broken, this fails for every key.
  [[nodiscard]] Expected<std::optional<Key>> find(std::string_view secret);
  [[nodiscard]] Expected<std::optional<Key>> find_hash(const std::string& hash);

 private:
  const std::string path_;
  std::mutex mutex_;
  std::string stamp_;
  Expected<std::vector<Key>> keys_;
};

}  // namespace mayfly::server
