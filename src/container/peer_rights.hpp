#pragma once

#include <functional>

#include "container/peer.hpp"
#include "mayfly/error.hpp"

namespace mayfly::container {

/// Calls the function with no more rights to files than the peer has, and waits for it.
///
/// If the peer is root or the server's own user, the function has the server's rights. Otherwise it
/// runs on a thread of its own, which takes the peer's user and groups. Fails with "forbidden" if
/// the server may not take them.
[[nodiscard]] Expected<void> with_peer_rights(const Peer& peer,
                                              const std::function<Expected<void>()>& work);

}  // namespace mayfly::container
