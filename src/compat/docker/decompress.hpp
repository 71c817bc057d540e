#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/units.hpp"
#include "mayfly/error.hpp"

namespace mayfly::compat::docker {

/// Tells whether the bytes start as gzip, bzip2 or xz data does.
[[nodiscard]] bool is_compressed(std::string_view bytes);

/// Is asked before each further block of that size is kept. Its error ends the decompression.
using ClaimRoom = std::function<Expected<void>(Bytes)>;

/// Undoes one layer of compression, and runs no other program to do so. It stops once it has more
/// than `limit` bytes, which the caller checks for. Fails with "invalid_request".
[[nodiscard]] Expected<std::string> decompress(std::string_view bytes, Bytes limit,
                                               const ClaimRoom& claim_room = {});

}  // namespace mayfly::compat::docker
