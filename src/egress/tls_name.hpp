#pragma once

#include <string>
#include <string_view>

namespace mayfly::egress {

struct ClientHello {
  enum class State { incomplete, malformed, whole } state;
  std::string server_name{};  ///< In lower case; empty if it names none.
};

/// Whether a connection's first bytes are of a TLS handshake.
[[nodiscard]] inline bool is_tls(std::string_view bytes) { return bytes.starts_with('\x16'); }

/// Reads a connection's first bytes, in which the hello may span records (RFC 8446, RFC 6066).
[[nodiscard]] ClientHello read_client_hello(std::string_view bytes);

}  // namespace mayfly::egress
