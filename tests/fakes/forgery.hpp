#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <string>
#include <vector>

#include "wire/frames.hpp"

namespace mayfly {

/// The line of a fake script that sends this frame.
inline std::string forged(wire::Type type, const std::string& payload) {
  const std::vector<unsigned char> bytes(payload.begin(), payload.end());
  return fmt::format("frame {} {:02x}\n", static_cast<int>(type), fmt::join(bytes, ""));
}

}  // namespace mayfly
