#include "container/peer_rights.hpp"

#include <fmt/core.h>
#include <linux/capability.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <future>

#include "base/fail.hpp"

namespace mayfly::container {
namespace {

// Changes the calling thread alone, and for good.
bool take_rights_of(const Peer& peer) {
  // glibc's setgroups would change every thread.
  if (syscall(SYS_setgroups, peer.groups.size(), peer.groups.data()) != 0) return false;

  // These calls report no error. Each returns the id that was in force before it.
  setfsgid(peer.gid);
  setfsuid(peer.uid);
  if (static_cast<gid_t>(setfsgid(peer.gid)) != peer.gid) return false;
  if (static_cast<uid_t>(setfsuid(peer.uid)) != peer.uid) return false;

  // A capability such as CAP_DAC_OVERRIDE would get past the files' permissions.
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
  std::array<__user_cap_data_struct, 2> no_capabilities{};
  return syscall(SYS_capset, &header, no_capabilities.data()) == 0;
}

Failure cannot_act_as(const Peer& peer) {
  return fail("forbidden",
              fmt::format("a bind is copied with its client's rights, and mayfly (user {}) may not "
                          "act as user {}",
                          geteuid(), peer.uid),
              "Run mayfly as the client's user, or give it CAP_SETUID and CAP_SETGID. Files can "
              "also be sent with `docker cp`.");
}

}  // namespace

Expected<void> with_peer_rights(const Peer& peer, const std::function<Expected<void>()>& work) {
  if (peer.uid == 0 || peer.uid == geteuid()) return work();

  std::future<Expected<void>> outcome;
  try {
    outcome = std::async(std::launch::async, [&]() -> Expected<void> {
      if (!take_rights_of(peer)) return cannot_act_as(peer);
      return work();
    });
  } catch (const std::system_error& cause) {
    return no_thread(cause);
  }
  return outcome.get();
}

}  // namespace mayfly::container
