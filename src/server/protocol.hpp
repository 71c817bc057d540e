#pragma once

#include <functional>
#include <string>
#include <vector>

#include "server/exchange.hpp"

namespace mayfly::server {

struct Route {
  /// What a request may have as its body.
  enum class Body { none, json, any };

  std::string method;
  /// "{}" stands for one part of the path, and a last "{*}" for all the rest.
  std::string pattern;
  Body body;
  std::function<Expected<Response>(Exchange&)> answer;
  bool needs_key = true;
  /// If set, the route is there only for requests that have this header.
  std::string marked_by{};
};

/// A set of routes, with its clients' way of sending a key and of reading an error.
struct Protocol {
  std::vector<Route> routes;
  std::function<Response(const Error&)> refusal = problem;
  /// Where a key may be, beside `Authorization: Bearer`.
  std::function<std::string(const Exchange&)> key_in{};
  /// For requests that show a token of the protocol's own instead: the key that it was issued to.
  std::function<Expected<Key>(const Exchange&)> token_holder{};
  /// The header of that token, which the protocol's clients leave out of some calls.
  std::string token_header{};
  /// If set, callers with no key are let in, under this name.
  std::string open_as{};
};

/// The one key of all who call an open adapter with none. No real key's name has brackets.
[[nodiscard]] inline std::string shared_name(std::string_view adapter) {
  return "(" + std::string(adapter) + ")";
}
[[nodiscard]] inline bool is_shared(const Key& key) { return key.name.starts_with('('); }

}  // namespace mayfly::server
