#pragma once

#include <string>
#include <string_view>

#include "base/fd.hpp"
#include "mayfly/error.hpp"

namespace mayfly::server {

struct Listener {
  Fd socket;
  std::string address;  ///< With the port that it got.
};

/// Listens on "HOST:PORT". With `loopback_only`, any other address is refused before it is bound.
[[nodiscard]] Expected<Listener> listen_on(const std::string& address, bool loopback_only);

/// Whether "HOST" or "HOST:PORT" is localhost or a loopback address. It resolves nothing.
[[nodiscard]] bool is_loopback(std::string_view authority);

}  // namespace mayfly::server
