#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "http/exchange.hpp"

namespace mayfly::http {

struct Route {
  /// What a request may have as its body.
  enum class Body { none, json, any };
  /// A key that is only for metrics passes `with_any_key`, and not `with_key`.
  enum class Access { with_key, with_any_key, anyone };

  std::string method;
  /// "{}" stands for one part of the path, and a final "{*}" for all the rest.
  std::string pattern;
  Body body = Body::none;
  std::function<Expected<Response>(Exchange&)> answer;
  Access access = Access::with_key;
  /// If this is set, the route exists only for requests that have this header.
  std::string required_header{};
  /// A server that is shutting down refuses a POST, unless it serves a run that is under way.
  bool serves_running_work = false;
};

/// A set of routes, with the way in which their clients send a key and read an error.
struct Protocol {
  std::vector<Route> routes;
  RefusalFormat refusal = problem;
  /// Finds a key that was sent in the protocol's own way. `Authorization: Bearer` works as well.
  std::function<std::string(const Exchange&)> read_secret{};
  /// For requests that show a token of the protocol in place of a key. This checks the token, and
  /// returns the key that it was issued to.
  std::function<Expected<service::Key>(const Exchange&)> token_owner{};
  /// The header of that token. The protocol's clients may leave it out of some calls.
  std::string token_header{};
  /// A request that has this in its query shows a signature made with the token, and no token.
  std::string signature_parameter{};
  /// If this is set, callers without a key are let in, and share a key of this name.
  std::string open_as{};
};

/// Names the key that an open adapter's keyless callers share. No real key's name has brackets.
[[nodiscard]] inline std::string shared_key_name(std::string_view adapter) {
  return "(" + std::string(adapter) + ")";
}
[[nodiscard]] inline bool is_shared(const service::Key& key) { return key.name.starts_with('('); }

}  // namespace mayfly::http
