#include "policy/host_rule.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace mayfly {
namespace {

// DNS sets these two limits.
constexpr std::size_t max_name_size = 253;
constexpr std::size_t max_label_size = 63;

// Returns an address in its standard spelling, or nothing if it is not an address of that family.
std::optional<std::string> canonical_address(int family, const std::string& text) {
  in6_addr address{};
  std::array<char, INET6_ADDRSTRLEN> spelled{};
  if (inet_pton(family, text.c_str(), &address) != 1) return std::nullopt;
  return inet_ntop(family, &address, spelled.data(), spelled.size());
}

bool is_label(std::string_view label) {
  return label.size() <= max_label_size && is_word(label, "-_") && label.front() != '-';
}

bool is_host_name(std::string_view name) {
  const auto labels = split(name, '.');
  // Resolvers read "2130706433" and "0x7f.1" as addresses, and no real name ends in a number.
  const std::string_view last = labels.back();
  const bool ends_in_number =
      last.starts_with("0x") || last.find_first_not_of("0123456789") == std::string_view::npos;
  return name.size() <= max_name_size && !ends_in_number && std::ranges::all_of(labels, is_label);
}

// Checks a host that is in lower case and has no port, and returns it as a HostRule holds it.
std::optional<std::string> normalize_host(std::string host) {
  if (host.starts_with('[') && host.ends_with(']')) {
    return canonical_address(AF_INET6, host.substr(1, host.size() - 2));
  }
  if (host == "*" || canonical_address(AF_INET, host)) return host;
  if (host.ends_with('.')) host.pop_back();
  std::string_view name = host;
  if (name.starts_with("*.")) name.remove_prefix(2);
  if (!is_host_name(name)) return std::nullopt;
  return host;
}

}  // namespace

std::optional<HostRule> parse_host_rule(std::string_view text) {
  std::string host = to_lower(text);
  // An IPv6 address without brackets has colons of its own, and cannot have a port.
  if (const auto address = canonical_address(AF_INET6, host)) {
    return HostRule{.host = *address, .port = std::nullopt};
  }

  std::optional<std::uint16_t> port;
  const std::size_t colon = host.rfind(':');
  if (colon != std::string::npos && !host.ends_with(']')) {
    const auto number = parse_whole(text.substr(colon + 1));
    if (!number || *number < 1 || *number > UINT16_MAX) return std::nullopt;
    port = static_cast<std::uint16_t>(*number);
    host.resize(colon);
  }
  const auto normalized = normalize_host(std::move(host));
  if (!normalized) return std::nullopt;
  return HostRule{.host = *normalized, .port = port};
}

bool covers_host(const HostRule& rule, std::string_view host) {
  if (rule.host == host || rule.host == "*") return true;
  return rule.host.starts_with("*.") && host.ends_with(rule.host.substr(1));
}

bool covers_port(const HostRule& rule, int port) {
  if (rule.port) return *rule.port == port;
  return port == 80 || port == 443;
}

std::string to_string(const HostRule& rule) {
  const std::string host = contains(rule.host, ":") ? "[" + rule.host + "]" : rule.host;
  return rule.port ? host + ":" + std::to_string(*rule.port) : host;
}

}  // namespace mayfly
