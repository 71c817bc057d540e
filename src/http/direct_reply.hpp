#pragma once

#include <gnutls/gnutls.h>

#include "http/response.hpp"

// libmicrohttpd cannot reply while a body is arriving, so a refusal then goes straight to the
// socket.
namespace mayfly::http {

/// Sends as much of the response as fits without blocking, and closes the socket for writing. `tls`
/// is the connection's session if it has one, which only the connection's own thread may use.
void send_directly(int socket, const Response& response, gnutls_session_t tls = nullptr);

/// Discards what the client still sends, for two seconds at most. Closing a socket with unread
/// bytes resets it, and a client that is still sending would lose the reply.
void linger(int socket);

}  // namespace mayfly::http
