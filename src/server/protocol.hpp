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
};

/// A set of routes, with its clients' way of sending a key and of reading an error.
struct Protocol {
  std::vector<Route> routes;
  std::function<Response(const Error&)> refusal = problem;
};

}  // namespace mayfly::server
