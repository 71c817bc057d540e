#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "egress/allowlist.hpp"

namespace mayfly::egress {

/// The most bytes that the proxy buffers for an HTTP head or a TLS ClientHello.
constexpr std::size_t max_head = std::size_t{64} * 1024;

/// Finds where a request's body ends, so that no second request can follow it unchecked. A
/// malformed chunked body ends at the fault.
class BodyEnd {
 public:
  /// `length` is the body's Content-Length, or nullopt for a chunked body.
  explicit BodyEnd(std::optional<std::int64_t> length = 0);

  /// Takes the next bytes of the stream, and returns how many of them belong to the body.
  [[nodiscard]] std::size_t take(std::string_view bytes);

 private:
  // What the next byte is part of. `chunk_end` is the line break after a chunk's data.
  enum class State { data, chunk_size, chunk_end, trailer, ended };

  void finish_line();
  // Reads `line_` into `remaining_`, and returns the next state.
  State parse_chunk_size();

  bool chunked_;
  State state_ = State::data;
  std::int64_t remaining_;  // This many bytes of the body or chunk are still to come.
  std::string line_;
};

/// What a guest asks of the proxy: a CONNECT tunnel, or one plain HTTP request.
struct ProxyRequest {
  Destination destination;
  bool is_tunnel = false;
  /// The head to send to the server for plain HTTP. Its Host header names the checked destination,
  /// and it asks the server to close the connection after this request.
  std::string head{};
  BodyEnd body{};
};

/// Parses a request's head, given without its blank line, and returns nullopt if it is malformed.
/// For a request that arrives inside a tunnel, pass that tunnel's destination.
[[nodiscard]] std::optional<ProxyRequest> parse_proxy_request(
    std::string_view head, const std::optional<Destination>& tunnel = std::nullopt);

/// Rewrites a response's head, given without its blank line, to say "Connection: close".
[[nodiscard]] std::string closing_response(std::string_view head);

}  // namespace mayfly::egress
