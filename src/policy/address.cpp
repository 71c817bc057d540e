#include "policy/address.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

namespace mayfly {
namespace {

// A block of addresses in CIDR form. For IPv6 it describes only an address's first 32 bits.
struct Range {
  std::uint32_t first;
  unsigned prefix_bits;
};

bool within(std::uint32_t address, Range range) {
  const unsigned host_bits = 32 - range.prefix_bits;
  return address >> host_bits == range.first >> host_bits;
}

bool within_any(std::uint32_t address, std::span<const Range> ranges) {
  return std::ranges::any_of(ranges, [&](Range range) { return within(address, range); });
}

constexpr Range v4(unsigned a, unsigned b, unsigned c, unsigned d, unsigned prefix_bits) {
  return {a << 24U | b << 16U | c << 8U | d, prefix_bits};
}

constexpr std::array metadata_v4{
    v4(169, 254, 0, 0, 16),      // link-local
    v4(100, 100, 100, 200, 32),  // Alibaba Cloud
    v4(168, 63, 129, 16, 32),    // Azure
    v4(192, 0, 0, 192, 32),      // Oracle Cloud
};
// These are IANA's special-purpose ranges that are not globally reachable. The last one covers
// multicast and the reserved addresses above it.
constexpr std::array internal_v4{
    v4(0, 0, 0, 0, 8),      v4(10, 0, 0, 0, 8),    v4(100, 64, 0, 0, 10),   v4(127, 0, 0, 0, 8),
    v4(172, 16, 0, 0, 12),  v4(192, 0, 0, 0, 24),  v4(192, 0, 2, 0, 24),    v4(192, 88, 99, 0, 24),
    v4(192, 168, 0, 0, 16), v4(198, 18, 0, 0, 15), v4(198, 51, 100, 0, 24), v4(203, 0, 113, 0, 24),
    v4(224, 0, 0, 0, 3)};

constexpr Range global_unicast_v6{0x20000000, 3};
// These ranges lie inside global unicast, but are not globally reachable.
constexpr std::array internal_v6{
    Range{0x20010000, 23},  // Teredo and its neighbours
    Range{0x20010DB8, 32},  // documentation
    Range{0x3FFF0000, 20},  // documentation
};
constexpr Range nat64_v6{0x0064FF9B, 32};
constexpr Range six_to_four_v6{0x20020000, 16};
constexpr Range aws_metadata_v6{0xFD000EC2, 32};

AddressKind judge_v4(std::uint32_t address) {
  if (within_any(address, metadata_v4)) return AddressKind::metadata;
  if (within_any(address, internal_v4)) return AddressKind::internal;
  return AddressKind::global;
}

AddressKind judge_v6(const in6_addr& address) {
  std::array<std::uint32_t, 4> words{};
  std::ranges::transform(address.s6_addr32, words.begin(), [](auto word) { return ntohl(word); });
  const std::uint32_t prefix = words[0];

  // Three forms embed an IPv4 address: two in their last 32 bits, and 6to4 after its first 16.
  const bool is_nat64 = within(prefix, nat64_v6) && words[1] == 0 && words[2] == 0;
  if (IN6_IS_ADDR_V4MAPPED(&address) || is_nat64) return judge_v4(words[3]);
  if (within(prefix, six_to_four_v6)) return judge_v4(words[0] << 16U | words[1] >> 16U);

  if (IN6_IS_ADDR_LINKLOCAL(&address) || within(prefix, aws_metadata_v6)) {
    return AddressKind::metadata;
  }
  const bool is_global = within(prefix, global_unicast_v6) && !within_any(prefix, internal_v6);
  return is_global ? AddressKind::global : AddressKind::internal;
}

}  // namespace

std::optional<AddressKind> classify_address(const std::string& text) {
  in_addr ipv4{};
  if (inet_pton(AF_INET, text.c_str(), &ipv4) == 1) return judge_v4(ntohl(ipv4.s_addr));
  in6_addr ipv6{};
  if (inet_pton(AF_INET6, text.c_str(), &ipv6) == 1) return judge_v6(ipv6);
  return std::nullopt;
}

}  // namespace mayfly
