#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace mayfly {

/// One entry of `network.allow`.
struct HostRule {
  /// In lower case: a name, an address without brackets, "*.name" or "*".
  std::string host;
  std::optional<std::uint16_t> port;  ///< None means 80 and 443.
};

[[nodiscard]] std::optional<HostRule> parse_host_rule(std::string_view text);
[[nodiscard]] std::string to_string(const HostRule& rule);

/// Whether the host is the rule's, or is below its wildcard.
[[nodiscard]] bool covers_host(const HostRule& rule, std::string_view host);
[[nodiscard]] bool covers_port(const HostRule& rule, int port);

}  // namespace mayfly
