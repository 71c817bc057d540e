#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "base/json.hpp"
#include "mayfly/error.hpp"

namespace mayfly::http {

/// Headers, or the parameters of a query.
using Fields = std::map<std::string, std::string>;

/// A field's value; empty if it is absent.
[[nodiscard]] std::string field(const Fields& fields, const std::string& name);

struct Response {
  unsigned status = 200;
  std::string content_type = "application/json";
  std::string body{};
  Fields headers{};
  /// A streamed reply has this in place of a body. It waits for the next piece, and returns nothing
  /// at the end.
  std::function<std::optional<std::string>()> next_piece{};
  /// A reply that uses the connection as a plain stream has this in place of a body. It gets the
  /// socket and what has been read past the request. The connection is closed when it returns.
  std::function<void(int socket, const std::string& early_input)> take_over{};
  /// A streamed reply is asked this at its end. If it is true, the connection is cut there, so that
  /// the client sees a reply that is not whole.
  std::function<bool()> ends_with_cut{};
};

/// Makes the reply to a request that failed, in one protocol's format.
using RefusalFormat = std::function<Response(const Error&)>;

[[nodiscard]] Response json_reply(const Json& body, unsigned status = 200);
[[nodiscard]] Response no_content();
/// A reply that is sent piece by piece, and that no proxy should hold back.
[[nodiscard]] Response streamed_reply(std::string content_type,
                                      std::function<std::optional<std::string>()> next_piece);
/// A guest's file, with headers that keep a browser from showing it as a page of this server.
[[nodiscard]] Response download(std::string bytes);

/// The HTTP status that an error's code calls for.
[[nodiscard]] unsigned status_for(const Error& error);
/// The error as application/problem+json.
[[nodiscard]] Response problem(const Error& error);

}  // namespace mayfly::http
