#include "policy/host_rule.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace mayfly {
namespace {

// The address in its one usual spelling, if the text is one of that family.
std::optional<std::string> canonical_address(int family, const std::string& text) {
  in6_addr address{};
  std::array<char, INET6_ADDRSTRLEN> spelled{};
  if (inet_pton(family, text.c_str(), &address) != 1) return std::nullopt;
  return inet_ntop(family, &address, spelled.data(), spelled.size());
}

bool is_host_name(std::string_view name) {
  const auto labels = split(name, '.');
  // Resolvers read "2130706433" and "0x7f.1" as addresses, and no real name ends in a number.
  const std::string_view last = labels.back();
  return name.size() <= 253 && !last.starts_with("0x") &&
         last.find_first_not_of("0123456789") != std::string_view::npos &&
         std::ranges::all_of(labels, [](auto label) {
           return label.size() < 64 && is_word(label, "-_") && label[0] != '-';
         });
}

}  // namespace

std::optional<HostRule> parse_host_rule(std::string_view text) {
  HostRule rule{to_lower(text), std::nullopt};
  if (auto address = canonical_address(AF_INET6, rule.host)) return HostRule{*address, {}};
  if (const std::size_t colon = rule.host.rfind(':');
      colon != std::string::npos && !rule.host.ends_with(']')) {
    const auto port = parse_whole(text.substr(colon + 1));
    if (!port || *port < 1 || *port > UINT16_MAX) return std::nullopt;
    rule.port = static_cast<std::uint16_t>(*port);
    rule.host.resize(colon);
  }
  if (rule.host.starts_with('[') && rule.host.ends_with(']')) {
    const auto address = canonical_address(AF_INET6, rule.host.substr(1, rule.host.size() - 2));
    return address ? std::optional(HostRule{*address, rule.port}) : std::nullopt;
  }
  if (rule.host == "*" || canonical_address(AF_INET, rule.host)) return rule;
  if (rule.host.ends_with('.')) rule.host.pop_back();
  const std::string_view name = rule.host;
  return is_host_name(name.starts_with("*.") ? name.substr(2) : name) ? std::optional(rule)
                                                                      : std::nullopt;
}

bool covers_host(const HostRule& rule, std::string_view host) {
  return rule.host == host || rule.host == "*" ||
         (rule.host.starts_with("*.") && host.ends_with(rule.host.substr(1)));
}

bool covers_port(const HostRule& rule, int port) {
  return rule.port ? *rule.port == port : port == 80 || port == 443;
}

std::string to_string(const HostRule& rule) {
  const std::string host = contains(rule.host, ":") ? "[" + rule.host + "]" : rule.host;
  return rule.port ? host + ":" + std::to_string(*rule.port) : host;
}

}  // namespace mayfly
