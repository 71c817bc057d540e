#include "server/service.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "server/adapters/adapters.hpp"
#include "server/listener.hpp"
#include "server/native_routes.hpp"
#include "server/pages.hpp"

namespace mayfly::server {
namespace {

using Body = Route::Body;

Failure shutting_down() {
  return fail_for_now("shutting_down", "the server is shutting down",
                      "Try again, or use another one.");
}

// A page in a browser can send requests here, and by rebinding its name even read the replies.
Expected<void> check_browser(const Exchange& exchange, bool has_keys) {
  const std::string host = to_lower(exchange.header("host"));
  if (!has_keys && !is_loopback(host)) {
    return fail("forbidden",
                fmt::format("the Host {} is foreign, and no key is in use", quote(host)),
                "Call it as localhost or 127.0.0.1, or start it with --keys.");
  }
  const std::string origin = to_lower(exchange.header("origin"));
  if (!exchange.headers.contains("origin") || origin == "http://" + host ||
      origin == "https://" + host)
    return {};
  return fail("forbidden", fmt::format("the Origin {} is foreign", quote(origin)),
              "Call mayfly from your backend, not from a web page.");
}

// The parts of the path that the pattern leaves open; none if it does not fit.
std::optional<std::vector<std::string>> match(std::string_view pattern, std::string_view path) {
  std::vector<std::string> parameters;
  while (true) {
    const std::string_view fixed = pattern.substr(0, pattern.find('{'));
    if (!path.starts_with(fixed)) return std::nullopt;
    pattern.remove_prefix(fixed.size());
    path.remove_prefix(fixed.size());
    if (pattern.empty()) return path.empty() ? std::optional(parameters) : std::nullopt;
    const bool rest = pattern == "{*}";
    path.remove_prefix(
        parameters.emplace_back(rest ? path : path.substr(0, path.find('/'))).size());
    pattern.remove_prefix(rest ? 3 : 2);
  }
}

Expected<void> check_body(const Exchange& exchange, Body body) {
  const bool has_body = exchange.headers.contains("transfer-encoding") ||
                        parse_whole(exchange.header("content-length")) > 0;
  if (body == Body::none && has_body && exchange.method != "DELETE")
    return fail("bad_request", quote(exchange.path) + " takes no body", "Send none.");
  const std::string type = exchange.header("content-type");
  if (body != Body::json || (!has_body && type.empty()) ||
      to_lower(trim(split(type, ';').front())) == "application/json")
    return {};
  return fail("unsupported_media_type",
              fmt::format("the body is declared as {}, not as JSON", quote(type)),
              "Send the header Content-Type: application/json.");
}

}  // namespace

Service::Service(const ServiceOptions& options, Budget& budget)
    : budget_(budget),
      require_tokens_(options.require_tokens),
      dispatcher_(options.dispatch),
      protocols_{native_protocol(dispatcher_), own_pages()} {
  if (options.key_file) keys_.emplace(*options.key_file);
  for (const Adapter& adapter : adapters()) {
    if (std::ranges::count(options.adapters, adapter.name) == 0) continue;
    for (Protocol& protocol : adapter.make(dispatcher_, budget)) {
      if (std::ranges::count(options.open_adapters, adapter.name) > 0)
        protocol.open_as = shared_name(adapter.name);
      protocols_.push_back(std::move(protocol));
    }
  }
}

Protocol Service::own_pages() {
  const auto readiness = [this](Exchange& /*exchange*/) {
    const auto ready = draining_ ? shutting_down() : dispatcher_.ready();
    return ready ? Response{.body = R"({"status":"ready"})"} : problem(ready.error());
  };
  const auto metrics = [this](Exchange& /*exchange*/) {
    return Response{200, "text/plain; version=0.0.4; charset=utf-8",
                    dispatcher_.metrics() + gauge("mayfly_in_flight_bytes",
                                                  "Bytes held or set aside for bodies and results.",
                                                  budget_.used())};
  };
  return {{
      {"GET", "/", Body::none, [](Exchange& /*exchange*/) { return playground_page(); }, false},
      {"GET", "/healthz", Body::none,
       [](Exchange& /*exchange*/) { return Response{.body = R"({"status":"ok"})"}; }, false},
      {"GET", "/readyz", Body::none, readiness, false},
      {"GET", "/openapi.json", Body::none,
       [](Exchange& /*exchange*/) { return openapi_document(); }, false},
      {"GET", "/metrics", Body::none, metrics},
  }};
}

Expected<Handler::Answer> Service::route(Exchange& exchange) {
  if (const auto allowed = check_browser(exchange, keys_.has_value()); !allowed)
    return failure(allowed);
  std::vector<std::string> methods;
  const Protocol* gate = &protocols_.front();
  for (const Protocol& protocol : protocols_) {
    for (const Route& route : protocol.routes) {
      auto parameters = match(route.pattern, exchange.path);
      if (!parameters || !(route.marked_by.empty() || exchange.headers.contains(route.marked_by)))
        continue;
      exchange.refusal = protocol.refusal;
      exchange.parameters = std::move(*parameters);
      if (exchange.method == route.method || (route.method == "GET" && exchange.method == "HEAD"))
        return let_in(exchange, protocol, route);
      methods.push_back(route.method);
      gate = route.needs_key ? &protocol : nullptr;
    }
  }
  if (const auto known = gate != nullptr ? authenticate(exchange, *gate) : Expected<void>(); !known)
    return failure(known);
  if (methods.empty())
    return fail("not_found", "there is no route " + quote(exchange.path),
                "See /openapi.json. Another product's routes need --compat.");
  exchange.refusal_headers["Allow"] = join(methods);
  return fail("method_not_allowed",
              fmt::format("{} does not take {}", quote(exchange.path), quote(exchange.method)),
              "Use " + join(methods, " or ") + ".");
}

Expected<Handler::Answer> Service::let_in(Exchange& exchange, const Protocol& protocol,
                                          const Route& route) {
  const auto allowed =
      (route.needs_key ? authenticate(exchange, protocol) : Expected<void>()).and_then([&] {
        return check_body(exchange, route.body);
      });
  if (!allowed) return failure(allowed);
  if (draining_ && route.method == "POST") return shutting_down();
  return [this, &route](Exchange& whole) {
    auto response = route.answer(whole);
    return response ? std::move(*response) : refuse(whole, response.error());
  };
}

Expected<void> Service::authenticate(Exchange& exchange, const Protocol& protocol) {
  if (require_tokens_ && !protocol.token_header.empty() &&
      !exchange.headers.contains(protocol.token_header)) {
    return fail("unauthorized", "this server requires the sandbox's access token with every call",
                fmt::format("Send it in the header {}.", protocol.token_header));
  }
  const auto holder = protocol.token_holder ? protocol.token_holder(exchange) : Key{};
  if (!holder) return failure(holder);
  std::string secret = protocol.key_in ? protocol.key_in(exchange) : "";
  if (const std::string header = exchange.header("authorization");
      secret.empty() && to_lower(header).starts_with("bearer "))
    secret = trim(std::string_view(header).substr(7));
  // A token lasts no longer than the key that it was issued to.
  const auto key = !keys_                  ? std::optional(Key{})
                   : protocol.token_holder ? keys_->find_hash(holder->sha256)
                                           : keys_->find(secret);
  if (!key)
    return fail_for_now("invalid_key_file", "the server cannot read its key file",
                        "See the server's log.");
  exchange.key = *key;
  if (exchange.key) return {};
  if (protocol.open_as.empty() || (protocol.token_holder && holder->name != protocol.open_as)) {
    return fail("unauthorized",
                secret.empty() && !protocol.token_holder ? "the request has no key"
                                                         : "the key is unknown or revoked",
                "Send the header Authorization: Bearer KEY, with a key from `mayfly keys add`.");
  }
  // With no key to ask for, a page that has rebound its own name to this server would get in.
  if (exchange.headers.contains("origin")) {
    if (auto allowed = check_browser(exchange, false); !allowed) return allowed;
  }
  exchange.key = Key{protocol.open_as, protocol.open_as, {}};
  return {};
}

Response Service::refuse(const Exchange& exchange, const Error& error) {
  dispatcher_.account(exchange, error);
  Response response = exchange.refusal(error);
  for (const auto& [name, value] : exchange.refusal_headers) response.headers[name] = value;
  return response;
}

}  // namespace mayfly::server
