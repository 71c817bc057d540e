#include "http/direct_reply.hpp"

#include <fmt/core.h>
#include <microhttpd.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>

#include "base/time.hpp"
#include "base/units.hpp"

namespace mayfly::http {

void send_directly(int socket, const Response& response, gnutls_session_t tls) {
  std::string text = fmt::format(
      "HTTP/1.1 {} {}\r\nConnection: close\r\nContent-Type: {}\r\nContent-Length: {}\r\n",
      response.status, MHD_get_reason_phrase_for(response.status), response.content_type,
      response.body.size());
  for (const auto& [name, value] : response.headers) text += fmt::format("{}: {}\r\n", name, value);
  text += "\r\n" + response.body;
  if (tls == nullptr) {
    send(socket, text.data(), text.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  } else {
    gnutls_record_send(tls, text.data(), text.size());
    gnutls_bye(tls, GNUTLS_SHUT_WR);
  }
  shutdown(socket, SHUT_WR);
}

void linger(int socket) {
  const Deadline end = Clock::now() + 2s;
  std::array<char, 16 * kib> discarded;
  pollfd readable{.fd = socket, .events = POLLIN, .revents = 0};
  while (Clock::now() < end) {
    if (poll(&readable, 1, millis_until(end)) <= 0) return;
    if (recv(socket, discarded.data(), discarded.size(), 0) <= 0) return;
  }
}

}  // namespace mayfly::http
