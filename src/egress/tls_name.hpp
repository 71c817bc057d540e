#pragma once

#include <string>
#include <string_view>

namespace mayfly::egress {

/// What the proxy needs from the first message of a TLS handshake.
struct ClientHello {
  enum class State { incomplete, malformed, whole };

  State state;
  std::string server_name{};  ///< The SNI name in lower case, or empty if there is none.
};

/// Whether a connection's first bytes start a TLS handshake record.
[[nodiscard]] inline bool is_tls(std::string_view bytes) { return bytes.starts_with('\x16'); }

/// Parses a connection's first bytes. The hello may span several records (RFC 8446, RFC 6066).
[[nodiscard]] ClientHello read_client_hello(std::string_view bytes);

}  // namespace mayfly::egress
