#pragma once

#include <sys/types.h>

#include <vector>

namespace mayfly::container {

/// The user at the other end of a Unix socket.
struct Peer {
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups{};
};

}  // namespace mayfly::container
