#pragma once

#include <string_view>

namespace mayfly {

/// Turns an architecture's name as uname gives it into Go's name, which images and Docker use. Any
/// other name is returned as it is.
[[nodiscard]] constexpr std::string_view go_architecture(std::string_view machine) {
  if (machine == "x86_64") return "amd64";
  if (machine == "aarch64") return "arm64";
  return machine;
}

}  // namespace mayfly
