#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace mayfly {

/// One entry of `network.allow`.
struct HostRule {
  /// The host is a name, an address without brackets, "*.name" or "*", in lower case.
  std::string host;
  std::optional<std::uint16_t> port;  ///< A rule without a port allows 80 and 443.
};

/// Parses HOST or HOST:PORT. Returns nothing if the text is malformed.
[[nodiscard]] std::optional<HostRule> parse_host_rule(std::string_view text);
[[nodiscard]] std::string to_string(const HostRule& rule);

/// Tells whether the host equals the rule's host or matches its wildcard.
[[nodiscard]] bool covers_host(const HostRule& rule, std::string_view host);
[[nodiscard]] bool covers_port(const HostRule& rule, int port);

}  // namespace mayfly
