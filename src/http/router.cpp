#include "http/router.hpp"

#include <fmt/core.h>

#include <optional>
#include <utility>

#include "base/text.hpp"
#include "http/listener.hpp"
#include "http/native_routes.hpp"
#include "http/pages.hpp"

namespace mayfly::http {
namespace {

using service::Key;

constexpr const char* key_is_unknown = "the key is unknown, revoked or expired";

Failure unauthorized(const char* why) {
  return fail("unauthorized", why,
              "Send the header Authorization: Bearer KEY, with a key from `mayfly keys add`.");
}

// A web page can point its own name at this server, and then read the replies. Where no key stops
// it, only its Host header gives it away.
Expected<void> check_host_is_loopback(const Exchange& exchange) {
  const std::string host = to_lower(exchange.header("host"));
  if (is_loopback(host)) return {};
  return fail("forbidden", fmt::format("the Host {} is foreign, and no key is in use", quote(host)),
              "Call it as localhost or 127.0.0.1, or start it with --keys.");
}

// Any web page can make a browser send requests here.
Expected<void> check_origin(const Exchange& exchange) {
  if (!exchange.headers.contains("origin")) return {};
  const std::string host = to_lower(exchange.header("host"));
  const std::string origin = to_lower(exchange.header("origin"));
  if (origin == "http://" + host || origin == "https://" + host) return {};
  return fail("forbidden", fmt::format("the Origin {} is foreign", quote(origin)),
              "Call mayfly from your backend, not from a web page.");
}

// Returns the parts of the path that the pattern leaves open, or nothing if the path does not fit.
std::optional<std::vector<std::string>> match_path(std::string_view pattern,
                                                   std::string_view path) {
  constexpr std::string_view one_part = "{}";
  constexpr std::string_view the_rest = "{*}";
  std::vector<std::string> parameters;
  while (!pattern.empty()) {
    if (pattern == the_rest) {
      parameters.emplace_back(path);
      return parameters;
    }
    if (pattern.starts_with(one_part)) {
      const std::string_view part = path.substr(0, path.find('/'));
      parameters.emplace_back(part);
      pattern.remove_prefix(one_part.size());
      path.remove_prefix(part.size());
    } else {
      const std::string_view literal = pattern.substr(0, pattern.find('{'));
      if (!path.starts_with(literal)) return std::nullopt;
      pattern.remove_prefix(literal.size());
      path.remove_prefix(literal.size());
    }
  }
  if (!path.empty()) return std::nullopt;
  return parameters;
}

bool has_required_header(const Exchange& exchange, const Route& route) {
  return route.required_header.empty() || exchange.headers.contains(route.required_header);
}

bool matches_method(const Exchange& exchange, const Route& route) {
  return exchange.method == route.method || (exchange.method == "HEAD" && route.method == "GET");
}

Expected<void> check_body(const Exchange& exchange, Route::Body expected) {
  const bool has_body = exchange.headers.contains("transfer-encoding") ||
                        parse_whole(exchange.header("content-length")) > 0;
  if (expected == Route::Body::none && has_body && exchange.method != "DELETE")
    return fail("bad_request", quote(exchange.path) + " takes no body", "Send none.");
  if (expected != Route::Body::json) return {};

  const std::string type = exchange.header("content-type");
  if (!has_body && type.empty()) return {};
  const std::string media_type = to_lower(trim(split(type, ';').front()));
  if (media_type == "application/json") return {};
  return fail("unsupported_media_type",
              fmt::format("the body is declared as {}, not as JSON", quote(type)),
              "Send the header Content-Type: application/json.");
}

std::string secret_in(const Exchange& exchange, const Protocol& protocol) {
  if (protocol.read_secret) {
    std::string secret = protocol.read_secret(exchange);
    if (!secret.empty()) return secret;
  }
  constexpr std::string_view scheme = "bearer ";
  const std::string header = exchange.header("authorization");
  if (!to_lower(header).starts_with(scheme)) return "";
  return std::string(trim(std::string_view(header).substr(scheme.size())));
}

// The key that the keyless callers of an open adapter share.
Expected<Key> shared_key(const Exchange& exchange, const Protocol& protocol) {
  const bool is_from_browser = exchange.headers.contains("origin");
  if (is_from_browser) {
    const auto checked = check_host_is_loopback(exchange);
    if (!checked) return failure(checked);
  }
  return Key{.name = protocol.open_as, .id = protocol.open_as};
}

}  // namespace

Router::Router(service::Service& service, RouterOptions options)
    : service_(service),
      require_tokens_(options.require_tokens),
      protocols_{native_protocol(service), pages_protocol(service)} {
  for (Protocol& adapter : options.adapters) protocols_.push_back(std::move(adapter));
}

Expected<Handler::Answer> Router::route(Exchange& exchange) {
  if (!service_.has_keys()) {
    const auto host = check_host_is_loopback(exchange);
    if (!host) return failure(host);
  }
  const auto origin = check_origin(exchange);
  if (!origin) return failure(origin);

  std::vector<std::string> other_methods;
  // A caller needs a key even to learn that a route does not exist, unless the path is public.
  const Protocol* guarded_by = &protocols_.front();
  for (const Protocol& protocol : protocols_) {
    for (const Route& route : protocol.routes) {
      auto parameters = match_path(route.pattern, exchange.path);
      if (!parameters || !has_required_header(exchange, route)) continue;
      exchange.refusal = protocol.refusal;
      exchange.parameters = std::move(*parameters);
      if (matches_method(exchange, route)) return let_in(exchange, protocol, route);
      other_methods.push_back(route.method);
      guarded_by = route.access == Route::Access::anyone ? nullptr : &protocol;
    }
  }
  if (guarded_by != nullptr) {
    const auto authenticated = authenticate(exchange, *guarded_by);
    if (!authenticated) return failure(authenticated);
  }
  if (other_methods.empty()) {
    return fail("not_found", "there is no route " + quote(exchange.path),
                "See /openapi.json. Another product's routes need --compat.");
  }
  exchange.refusal_headers["Allow"] = join(other_methods);
  return fail("method_not_allowed",
              fmt::format("{} does not take {}", quote(exchange.path), quote(exchange.method)),
              "Use " + join(other_methods, " or ") + ".");
}

Expected<Handler::Answer> Router::let_in(Exchange& exchange, const Protocol& protocol,
                                         const Route& route) {
  if (route.access != Route::Access::anyone) {
    const auto authenticated = authenticate(exchange, protocol);
    if (!authenticated) return failure(authenticated);
  }
  if (route.access == Route::Access::with_key && exchange.key().is_for_metrics) {
    return fail("forbidden", "this key may only read /metrics",
                "Use a key that was added without --metrics.");
  }
  const auto body = check_body(exchange, route.body);
  if (!body) return failure(body);
  // While the server drains, callers can still fetch results and files, and close sessions.
  if (route.method == "POST" && !route.serves_running_work) {
    const auto accepting = service_.check_accepting();
    if (!accepting) return failure(accepting);
  }
  return [this, &route](Exchange& complete) {
    auto response = route.answer(complete);
    if (!response) return refuse(complete, response.error());
    return std::move(*response);
  };
}

Expected<void> Router::authenticate(Exchange& exchange, const Protocol& protocol) {
  auto key = protocol.token_owner ? key_from_token(exchange, protocol)
                                  : key_from_secret(exchange, protocol);
  if (!key) return failure(key);
  exchange.caller = service_.caller_for(std::move(*key), exchange.hung_up);
  return {};
}

Expected<Key> Router::key_from_secret(const Exchange& exchange, const Protocol& protocol) {
  const std::string secret = secret_in(exchange, protocol);
  const auto key = service_.find_key(secret);
  if (!key) return failure(key);
  if (key->has_value()) return **key;
  if (!protocol.open_as.empty()) return shared_key(exchange, protocol);
  return unauthorized(secret.empty() ? "the request has no key" : key_is_unknown);
}

Expected<Key> Router::key_from_token(const Exchange& exchange, const Protocol& protocol) {
  const bool shows_token = exchange.headers.contains(protocol.token_header) ||
                           exchange.query.contains(protocol.signature_parameter);
  if (require_tokens_ && !shows_token) {
    return fail("unauthorized", "this server requires the sandbox's access token with every call",
                fmt::format("Send it in the header {}.", protocol.token_header));
  }
  const auto owner = protocol.token_owner(exchange);
  if (!owner) return failure(owner);
  // A token lasts no longer than the key that it was issued to.
  const auto key = service_.find_key_by_id(owner->id);
  if (!key) return failure(key);
  if (key->has_value()) return **key;
  if (!protocol.open_as.empty() && owner->name == protocol.open_as)
    return shared_key(exchange, protocol);
  return unauthorized(key_is_unknown);
}

Response Router::refuse(Exchange& exchange, const Error& error) {
  Response response = exchange.refusal(error);
  for (const auto& [name, value] : exchange.refusal_headers) response.headers[name] = value;
  if (!exchange.caller) {
    service_.count_unauthenticated(error);
    return response;
  }
  service_.record_failure(*exchange.caller, error);
  if (const auto delay = exchange.caller->retry_after)
    response.headers["Retry-After"] = std::to_string(delay->count());
  return response;
}

}  // namespace mayfly::http
