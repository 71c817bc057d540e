#pragma once

#include <string>
#include <vector>

namespace mayfly::service {

/// Whom the service serves: the holder of an API key, or a caller that needs none.
struct Key {
  std::string name{};
  /// What sessions and results belong to. A rotation keeps it. A key that is added under the name
  /// of a revoked one has another.
  std::string id{};
  std::vector<std::string> policies{};  ///< Empty means the server's default policy alone.
  bool is_for_metrics = false;          ///< Such a key may read /metrics, and nothing else.
  bool is_from_file = false;            ///< Only such a key can be revoked.
};

/// The reason for which a key's sessions end along with it.
constexpr const char* key_has_ended = "its key was revoked or has expired";

}  // namespace mayfly::service
