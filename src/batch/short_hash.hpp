#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/crypto.hpp"

namespace mayfly::batch {

/// Returns the first 64 bits of a text's SHA-256. A batch keeps this in place of an id, so that its
/// memory does not depend on the ids' lengths. Among a million ids, the chance that any two have
/// the same hash is below one in thirty million.
[[nodiscard]] inline std::uint64_t short_hash(std::string_view text) {
  constexpr int hexadecimal = 16;
  return std::stoull(sha256(text).substr(0, 16), nullptr, hexadecimal);
}

}  // namespace mayfly::batch
