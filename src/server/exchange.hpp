#pragma once

#include <functional>
#include <map>
#include <optional>
#include <stop_token>
#include <string>

#include "mayfly/error.hpp"
#include "server/budget.hpp"

namespace mayfly::server {

struct Response {
  unsigned status = 200;
  std::string content_type = "application/json";
  std::string body{};
  std::map<std::string, std::string> headers{};
  /// In place of a body: waits for the next piece, and gives none at the end.
  std::function<std::optional<std::string>()> next_piece{};
};

/// One HTTP request, from its headers until its reply is sent.
struct Exchange {
  explicit Exchange(Budget& budget) : share(budget) {}

  /// A header's value, by its name in lower case; empty if it is absent.
  [[nodiscard]] std::string header(const std::string& name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? "" : found->second;
  }

  std::string method;
  std::string path;
  std::map<std::string, std::string> headers;
  std::string body;
  /// The key's name, or empty on a server without keys; none until the request is let in.
  std::optional<std::string> caller;
  std::stop_token hung_up;
  Budget::Share share;
};

/// What is served. Its calls come from many threads.
class Handler {
 public:
  using Answer = std::function<Response(Exchange&)>;

  virtual ~Handler() = default;
  /// Judges a request by its headers. The answer is called once the body has come.
  [[nodiscard]] virtual Expected<Answer> route(Exchange& exchange) = 0;
  /// The reply to a request that is refused.
  [[nodiscard]] virtual Response refuse(const std::optional<std::string>& caller,
                                        const Error& error) = 0;
};

/// The error as application/problem+json, with the status that its code calls for.
[[nodiscard]] Response problem(const Error& error);

}  // namespace mayfly::server
