#pragma once

#include "http/response.hpp"

// libmicrohttpd cannot reply while a body is arriving, so a refusal then goes straight to the
// socket.
namespace mayfly::http {

/// Sends as much of the response as fits without blocking, and closes the socket for writing.
void send_directly(int socket, const Response& response);

/// Discards what the client still sends, for two seconds at most. Closing a socket with unread
/// bytes resets it, and a client that is still sending would lose the reply.
void linger(int socket);

}  // namespace mayfly::http
