#pragma once

#include <string>

#include "compat/translation.hpp"

namespace mayfly::compat::e2b {

/// What a client's Start call asks for.
struct CommandRequest {
  ProcessRequest process;
  std::string tag;
  Json config;  ///< The command as the client gave it, for listings.
};

/// Reads the body and the headers of a Start call. Fails with "invalid_request" or "invalid_json".
[[nodiscard]] Expected<CommandRequest> read_command_request(const Exchange& exchange);

/// Reads the `pty` of a Start or an Update call.
[[nodiscard]] Expected<Terminal> read_pty_size(const Json& pty);

}  // namespace mayfly::compat::e2b
