#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "policy/host_rule.hpp"

/// Pure functions that decide where a guest may connect.
namespace mayfly::egress {

constexpr std::uint16_t http_port = 80;
constexpr std::uint16_t https_port = 443;

struct Destination {
  std::string host;  ///< A name in lower case, or an IP address in its canonical form.
  std::uint16_t port = 0;
};

/// Parses "host:port". The port may be left out if there is a default. Wildcards are refused.
[[nodiscard]] std::optional<Destination> parse_destination(
    std::string_view authority, std::optional<std::uint16_t> default_port);
[[nodiscard]] std::string to_string(const Destination& destination);

/// Whether a rule covers the host and port that the guest asked for.
[[nodiscard]] bool allows_host(const std::vector<HostRule>& rules, const Destination& destination);
/// Whether the proxy may connect to an address that an allowed host resolved to. A public address
/// is always allowed. An internal address must be listed itself.
[[nodiscard]] bool allows_address(const std::vector<HostRule>& rules, const Destination& address);

}  // namespace mayfly::egress
