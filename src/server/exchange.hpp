#pragma once

#include <functional>
#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "mayfly/error.hpp"
#include "server/budget.hpp"
#include "server/key_file.hpp"

namespace mayfly::server {

using Fields = std::map<std::string, std::string>;

struct Response {
  unsigned status = 200;
  std::string content_type = "application/json";
  std::string body{};
  Fields headers{};
  /// In place of a body: waits for the next piece, and gives none at the end.
  std::function<std::optional<std::string>()> next_piece{};
};

/// The error as application/problem+json, with the status that its code calls for.
[[nodiscard]] Response problem(const Error& error);

/// A guest's file, which no browser will take for a page of ours.
[[nodiscard]] inline Response download(std::string bytes) {
  return {200,
          "application/octet-stream",
          std::move(bytes),
          {{"Content-Disposition", "attachment"}, {"Content-Security-Policy", "sandbox"}}};
}

/// Empty if it is absent.
[[nodiscard]] inline std::string field(const Fields& fields, const std::string& name) {
  const auto found = fields.find(name);
  return found == fields.end() ? "" : found->second;
}

/// One HTTP request, from its headers until its reply is sent.
struct Exchange {
  explicit Exchange(Budget& budget) : share(budget) {}

  /// A header's value, by its name in lower case.
  [[nodiscard]] std::string header(const std::string& name) const { return field(headers, name); }

  std::string method;
  std::string path;
  Fields query;
  Fields headers;
  std::string body;
  /// The parts of the path that the route's pattern leaves open.
  std::vector<std::string> parameters;
  /// Nameless where no key is needed; none until the request is let in.
  std::optional<Key> key;
  std::stop_token hung_up;
  std::stop_token server_stopped;
  Budget::Share share;
  /// Words a refusal as the route's protocol does.
  std::function<Response(const Error&)> refusal = problem;
  /// Whether its failure is in the metrics and the audit log already.
  bool accounted = false;
  /// For its refusal, such as Retry-After.
  Fields refusal_headers;
};

/// What is served. Its calls come from many threads.
class Handler {
 public:
  using Answer = std::function<Response(Exchange&)>;

  virtual ~Handler() = default;
  /// Judges a request by its headers. The answer is called once the body has come.
  [[nodiscard]] virtual Expected<Answer> route(Exchange& exchange) = 0;
  /// The reply to a request that is refused.
  [[nodiscard]] virtual Response refuse(const Exchange& exchange, const Error& error) = 0;
};

}  // namespace mayfly::server
