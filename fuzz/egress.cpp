#include <algorithm>
#include <optional>
#include <string_view>

#include "egress/http_request.hpp"
#include "egress/tls_name.hpp"
#include "targets.hpp"

namespace mayfly::fuzz {

namespace {

// Feeds a body one byte at a time, and returns how many bytes were taken.
std::size_t take_bytewise(egress::BodyEnd body_end, std::string_view body) {
  std::size_t taken = 0;
  for (const char& byte : body) {
    if (body_end.take({&byte, 1}) == 0) break;
    ++taken;
  }
  return taken;
}

void check_request(std::string_view head, std::string_view body,
                   const std::optional<egress::Destination>& tunnel) {
  auto request = egress::parse_proxy_request(head, tunnel);
  if (!request) return;
  require_one_line(request->destination.host);
  require(request->is_tunnel || request->head.find("\r\n\r\n") + 4 == request->head.size(),
          "one request is sent on");
  const std::size_t taken_bytewise = take_bytewise(request->body, body);
  const std::size_t taken_at_once = request->body.take(body);
  require(taken_at_once == taken_bytewise, "how a body is cut does not matter");
}

}  // namespace

void proxy_request(std::string_view bytes) {
  const std::string_view head = bytes.substr(0, bytes.find("\r\n\r\n"));
  const std::string_view body = bytes.substr(std::min(head.size() + 4, bytes.size()));
  require(egress::closing_response(head).ends_with("Connection: close"), "a response closes");
  check_request(head, body, std::nullopt);
  check_request(head, body, egress::Destination{"example.org", egress::http_port});
}

void tls_name(std::string_view bytes) {
  const egress::ClientHello whole = egress::read_client_hello(bytes);
  const egress::ClientHello half = egress::read_client_hello(bytes.substr(0, bytes.size() / 2));
  require(half.state != egress::ClientHello::State::whole ||
              (whole.state == half.state && whole.server_name == half.server_name),
          "later bytes do not change the name");
}

}  // namespace mayfly::fuzz
