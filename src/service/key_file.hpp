#pragma once

#include <string>
#include <vector>

#include "mayfly/error.hpp"

namespace mayfly::service {

/// One entry of a key file. The secret itself is stored nowhere.
struct Key {
  std::string name{};
  std::string sha256{};
  std::vector<std::string> policies{};  ///< Empty means the server's default policy alone.
};

/// Reads a key file. An empty file has no keys. Fails with "invalid_key_file".
[[nodiscard]] Expected<std::vector<Key>> read_keys(const std::string& path);

// The two edits replace the file in one step, and several processes may make them at once.

/// Adds a key and returns its secret. The file is made if it does not exist.
[[nodiscard]] Expected<std::string> add_key(const std::string& path, const std::string& name,
                                            const std::vector<std::string>& policies);
[[nodiscard]] Expected<void> revoke_key(const std::string& path, const std::string& name);

}  // namespace mayfly::service
