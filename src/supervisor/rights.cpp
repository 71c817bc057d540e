#include "supervisor/rights.hpp"

#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <array>
#include <cstring>
#include <vector>

#include "base/require.hpp"

namespace mayfly::supervisor {
namespace {

constexpr unsigned capability_bits = 64;

bool has_bit(std::uint64_t mask, unsigned bit) { return ((mask >> bit) & 1U) != 0; }

__user_cap_data_struct half_of_sets(std::uint64_t held, std::uint64_t inheritable) {
  return {.effective = static_cast<std::uint32_t>(held),
          .permitted = static_cast<std::uint32_t>(held),
          .inheritable = static_cast<std::uint32_t>(inheritable)};
}

}  // namespace

std::uint64_t held_capabilities() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
  std::array<__user_cap_data_struct, 2> sets{};
  if (syscall(SYS_capget, &header, sets.data()) != 0) return UINT64_MAX;
  return sets[0].permitted | (std::uint64_t{sets[1].permitted} << 32U);
}

void restrict_bounding_set(std::uint64_t allowed) {
  for (unsigned bit = 0; bit < capability_bits; ++bit) {
    const int is_in_set = prctl(PR_CAPBSET_READ, bit, 0, 0, 0);
    // The kernel knows no capability from this one on.
    if (is_in_set < 0) return;
    if (is_in_set == 0 || has_bit(allowed, bit)) continue;
    require(prctl(PR_CAPBSET_DROP, bit, 0, 0, 0) == 0, "drop a capability");
  }
}

void set_capabilities(std::uint64_t held, std::uint64_t inheritable) {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
  std::array sets{half_of_sets(held, inheritable), half_of_sets(held >> 32U, inheritable >> 32U)};
  require(syscall(SYS_capset, &header, sets.data()) == 0, "set the capabilities");
}

void keep_through_exec(std::uint64_t capabilities) {
  for (unsigned bit = 0; bit < capability_bits; ++bit) {
    if (!has_bit(capabilities, bit)) continue;
    require(prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, bit, 0, 0) == 0, "keep a capability");
  }
}

void load_filter(const std::string& program) {
  require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0, "give up new privileges");
  if (program.empty()) return;
  std::vector<sock_filter> instructions(program.size() / sizeof(sock_filter));
  std::memcpy(instructions.data(), program.data(), instructions.size() * sizeof(sock_filter));
  const sock_fprog filter{static_cast<unsigned short>(instructions.size()), instructions.data()};
  require(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter, 0, 0) == 0,
          "load the system-call filter");
}

}  // namespace mayfly::supervisor
