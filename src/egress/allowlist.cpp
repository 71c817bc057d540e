#include "egress/allowlist.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "policy/address.hpp"

namespace mayfly::egress {

std::optional<Destination> parse_destination(std::string_view authority,
                                             std::optional<std::uint16_t> default_port) {
  const auto parsed = parse_host_rule(authority);
  if (!parsed || contains(parsed->host, "*")) return std::nullopt;
  const std::optional<std::uint16_t> port = parsed->port ? parsed->port : default_port;
  if (!port) return std::nullopt;
  return Destination{parsed->host, *port};
}

std::string to_string(const Destination& destination) {
  return to_string(HostRule{destination.host, destination.port});
}

bool allows_host(const std::vector<HostRule>& rules, const Destination& destination) {
  return std::ranges::any_of(rules, [&](const HostRule& rule) {
    return covers_host(rule, destination.host) && covers_port(rule, destination.port);
  });
}

bool allows_address(const std::vector<HostRule>& rules, const Destination& address) {
  if (classify_address(address.host) == AddressKind::global) return true;
  return std::ranges::any_of(rules, [&](const HostRule& rule) {
    return rule.host == address.host && covers_port(rule, address.port);
  });
}

}  // namespace mayfly::egress
