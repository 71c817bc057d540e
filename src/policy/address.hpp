#pragma once

#include <optional>
#include <string>

namespace mayfly {

enum class AddressKind {
  global,
  internal,  ///< Loopback, private, multicast, or otherwise not reachable on the internet.
  metadata,  ///< Link-local, or where a cloud hands out credentials.
};

/// Classifies an IP address, or returns nothing if the text is not one. An IPv6 address that embeds
/// an IPv4 address gets the kind of the embedded one.
[[nodiscard]] std::optional<AddressKind> classify_address(const std::string& text);

}  // namespace mayfly
