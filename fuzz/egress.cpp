#include <algorithm>

#include "egress/http_request.hpp"
#include "egress/tls_name.hpp"
#include "targets.hpp"

namespace mayfly::fuzz {

void proxy_request(std::string_view bytes) {
  const std::string_view head = bytes.substr(0, bytes.find("\r\n\r\n"));
  const std::string_view body = bytes.substr(std::min(head.size() + 4, bytes.size()));
  require(egress::closing_response(head).ends_with("Connection: close"), "a response closes");
  for (const auto& tunnel : {std::optional<egress::Destination>(), {{"example.org", 80}}}) {
    auto request = egress::parse_proxy_request(head, tunnel);
    if (!request) continue;
    require_one_line(request->destination.host);
    require(request->is_tunnel || request->head.find("\r\n\r\n") + 4 == request->head.size(),
            "one request is sent on");
    egress::BodyEnd bytewise = request->body;
    std::size_t taken = 0;
    while (taken < body.size() && bytewise.take(body.substr(taken, 1)) == 1) ++taken;
    require(request->body.take(body) == taken, "how a body is cut does not matter");
  }
}

void tls_name(std::string_view bytes) {
  const egress::ClientHello whole = egress::read_client_hello(bytes);
  const egress::ClientHello half = egress::read_client_hello(bytes.substr(0, bytes.size() / 2));
  require(half.state != egress::ClientHello::State::whole ||
              (whole.state == half.state && whole.server_name == half.server_name),
          "later bytes do not change the name");
}

}  // namespace mayfly::fuzz
