#pragma once

#include <optional>
#include <string>

namespace mayfly {

enum class AddressKind {
  global,
  internal,  ///< Loopback, private, multicast, or otherwise not of the internet.
  metadata,  ///< Link-local, or where a cloud hands out credentials.
};

/// None if the text is no IP address. An IPv6 form that carries an IPv4 address is judged as that.
[[nodiscard]] std::optional<AddressKind> judge_address(const std::string& text);

}  // namespace mayfly
