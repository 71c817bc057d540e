#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "egress/allowlist.hpp"

namespace mayfly::egress {

constexpr std::size_t max_head = std::size_t{64} * 1024;

/// Finds where a request's body ends, so that no second request can ride along unchecked.
class BodyEnd {
 public:
  /// None means chunked.
  explicit BodyEnd(std::optional<std::int64_t> length = 0);

  /// How many of these next bytes belong to the body.
  [[nodiscard]] std::size_t take(std::string_view bytes);

 private:
  enum class Part { data, size_line, data_end, trailer, ended };

  void end_line();

  bool chunked_;
  Part part_;
  std::int64_t left_;
  std::string line_;
};

/// What a guest asks of the proxy.
struct ProxyRequest {
  Destination destination;
  bool is_tunnel = false;
  /// For plain HTTP: the head to send on, with the Host that was checked and for one request only.
  std::string head{};
  BodyEnd body{};
};

/// Reads a head without its blank line. Inside a tunnel, the destination is that tunnel's.
[[nodiscard]] std::optional<ProxyRequest> parse_proxy_request(
    std::string_view head, const std::optional<Destination>& tunnel = std::nullopt);

/// A response's head, without its blank line, made to say that the connection is not to be reused.
[[nodiscard]] std::string closing_response(std::string_view head);

}  // namespace mayfly::egress
