#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "policy/host_rule.hpp"

/// Where a guest may connect. Pure functions.
namespace mayfly::egress {

struct Destination {
  std::string host;  ///< In lower case: a name, or an address in its usual spelling.
  std::uint16_t port = 0;
};

/// "host:port"; the port may be left out where there is a usual one.
[[nodiscard]] std::optional<Destination> parse_destination(std::string_view authority,
                                                           std::optional<std::uint16_t> usual_port);
[[nodiscard]] std::string to_string(const Destination& destination);

[[nodiscard]] bool allows_host(const std::vector<HostRule>& rules, const Destination& destination);
/// For an address that an allowed host has. An internal one must itself be listed.
[[nodiscard]] bool allows_address(const std::vector<HostRule>& rules, const Destination& address);

}  // namespace mayfly::egress
