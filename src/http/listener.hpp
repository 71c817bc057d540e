#pragma once

#include <string>
#include <string_view>

#include "base/fd.hpp"
#include "mayfly/error.hpp"

namespace mayfly::http {

struct Listener {
  Fd socket;
  std::string address;  ///< HOST:PORT, with the port that the socket got.
};

enum class Reach { loopback_only, any_address };

/// Listens on "HOST:PORT". An address that is out of reach is refused before it is bound. Fails
/// with "usage" or "listen_failed".
[[nodiscard]] Expected<Listener> listen_on(const std::string& address, Reach reach);

/// Whether "HOST" or "HOST:PORT" is localhost or a loopback address. No name is resolved.
[[nodiscard]] bool is_loopback(std::string_view authority);

}  // namespace mayfly::http
