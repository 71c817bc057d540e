#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "http/response.hpp"
#include "mayfly/error.hpp"
#include "service/caller.hpp"

struct MHD_Connection;

namespace mayfly::http {

/// One HTTP request, from its headers until its reply is sent. Its connection's thread owns it.
struct Exchange {
  /// A header's value, by its name in lower case. Empty if the header is absent.
  [[nodiscard]] std::string header(const std::string& name) const { return field(headers, name); }
  /// The caller's key. Only a route that needs a key may ask for it.
  [[nodiscard]] const service::Key& key() const { return caller->key; }

  std::string method;
  std::string path;
  Fields query;
  Fields headers;
  std::string body;
  /// The server's limit for a body. A route that decompresses one applies it again.
  std::int64_t max_body = 0;
  /// The parts of the path that the route's pattern leaves open.
  std::vector<std::string> parameters;

  /// Null until the request is authenticated, and for a route that needs no key. The body and the
  /// reply are charged to it.
  std::unique_ptr<service::Caller> caller;
  /// Fires when the client hangs up, or its connection is cut.
  std::stop_token hung_up;
  std::stop_token server_stopped;

  /// Words a refusal as the route's protocol does.
  RefusalFormat refusal = problem;
  /// Headers to add to a refusal, such as Allow.
  Fields refusal_headers;

  /// libmicrohttpd's form parser needs this.
  MHD_Connection* connection = nullptr;
  int socket = -1;
};

/// What a Server serves. Its functions are called from many threads.
class Handler {
 public:
  using Answer = std::function<Response(Exchange&)>;

  virtual ~Handler() = default;
  /// Judges a request by its headers. The server calls the answer once the body has arrived.
  [[nodiscard]] virtual Expected<Answer> route(Exchange& exchange) = 0;
  /// Records a refusal, and makes its reply.
  [[nodiscard]] virtual Response refuse(Exchange& exchange, const Error& error) = 0;
};

}  // namespace mayfly::http
