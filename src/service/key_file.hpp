#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/time.hpp"
#include "base/timestamp.hpp"
#include "mayfly/error.hpp"
#include "service/key.hpp"

/// The format of a key file, which docs/server.md describes. A secret itself is stored nowhere.
namespace mayfly::service {

/// A secret that a rotation has replaced, and that still works for a while.
struct OldSecret {
  std::string sha256;
  Timestamp expires;
};

/// One entry of a key file.
struct StoredKey {
  Key key;
  std::string sha256;
  std::optional<Timestamp> expires{};
  std::optional<Millis> lifetime{};  ///< A rotation makes the key last this long again.
  std::vector<OldSecret> old_secrets{};

  [[nodiscard]] bool has_expired(Timestamp now) const { return expires && now >= *expires; }
};
using StoredKeys = std::vector<StoredKey>;

constexpr auto max_key_lifetime = std::chrono::days(3650);

[[nodiscard]] bool is_key_name(const std::string& name);

/// Reads a key file. An empty file has no keys. Fails with "invalid_key_file".
[[nodiscard]] Expected<StoredKeys> read_keys(const std::string& path);

/// Replaces the file in one step, and makes it if it does not exist. Several processes may do so at
/// once. The file gets the lowest version of the format that can hold its keys.
[[nodiscard]] Expected<void> edit_keys(const std::string& path,
                                       const std::function<Expected<void>(StoredKeys&)>& edit);

}  // namespace mayfly::service
