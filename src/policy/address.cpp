#include "policy/address.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <cstdint>

namespace mayfly {
namespace {

struct Range {
  std::uint32_t first;
  unsigned bits;
};

template <std::size_t size>
bool within(std::uint32_t address, const std::array<Range, size>& ranges) {
  return std::ranges::any_of(
      ranges, [&](Range range) { return (address ^ range.first) >> (32 - range.bits) == 0; });
}

constexpr Range v4(unsigned a, unsigned b, unsigned c, unsigned d, unsigned bits) {
  return {a << 24U | b << 16U | c << 8U | d, bits};
}

// Link-local, then the services of Alibaba Cloud, Azure and Oracle Cloud.
constexpr std::array metadata_v4{v4(169, 254, 0, 0, 16), v4(100, 100, 100, 200, 32),
                                 v4(168, 63, 129, 16, 32), v4(192, 0, 0, 192, 32)};
// IANA's special-purpose ranges that are not globally reachable, multicast, and the reserved rest.
constexpr std::array internal_v4{
    v4(0, 0, 0, 0, 8),      v4(10, 0, 0, 0, 8),    v4(100, 64, 0, 0, 10),   v4(127, 0, 0, 0, 8),
    v4(172, 16, 0, 0, 12),  v4(192, 0, 0, 0, 24),  v4(192, 0, 2, 0, 24),    v4(192, 88, 99, 0, 24),
    v4(192, 168, 0, 0, 16), v4(198, 18, 0, 0, 15), v4(198, 51, 100, 0, 24), v4(203, 0, 113, 0, 24),
    v4(224, 0, 0, 0, 3)};
// By their first 32 bits: all global unicast, and in it Teredo, its neighbours and documentation.
constexpr std::array unicast_v6{Range{0x20000000, 3}};
constexpr std::array internal_v6{Range{0x20010000, 23}, Range{0x20010DB8, 32},
                                 Range{0x3FFF0000, 20}};

AddressKind judge_v4(std::uint32_t address) {
  if (within(address, metadata_v4)) return AddressKind::metadata;
  return within(address, internal_v4) ? AddressKind::internal : AddressKind::global;
}

AddressKind judge_v6(const in6_addr& address) {
  std::array<std::uint32_t, 4> words{};
  std::ranges::transform(address.s6_addr32, words.begin(), [](auto word) { return ntohl(word); });
  const bool nat64 = words[0] == 0x0064FF9B && words[1] == 0 && words[2] == 0;
  if (IN6_IS_ADDR_V4MAPPED(&address) || nat64) return judge_v4(words[3]);
  if (words[0] >> 16U == 0x2002) return judge_v4(words[0] << 16U | words[1] >> 16U);  // 6to4
  if (IN6_IS_ADDR_LINKLOCAL(&address) || words[0] == 0xFD000EC2) return AddressKind::metadata;
  return within(words[0], unicast_v6) && !within(words[0], internal_v6) ? AddressKind::global
                                                                        : AddressKind::internal;
}

}  // namespace

std::optional<AddressKind> judge_address(const std::string& text) {
  if (in_addr address{}; inet_pton(AF_INET, text.c_str(), &address) == 1)
    return judge_v4(ntohl(address.s_addr));
  if (in6_addr address{}; inet_pton(AF_INET6, text.c_str(), &address) == 1)
    return judge_v6(address);
  return std::nullopt;
}

}  // namespace mayfly
