#include "server/service.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/fail.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "server/event_stream.hpp"
#include "server/listener.hpp"

namespace mayfly::server {
namespace {

constexpr Millis max_queue_wait = 2min;

Failure shutting_down() {
  return fail_for_now("shutting_down", "the server is shutting down",
                      "Try again, or use another one.");
}

// A page in a browser can send requests here, and by rebinding its name even read the replies.
Expected<void> check_browser(const Exchange& exchange, bool has_keys) {
  const std::string host = to_lower(exchange.header("host"));
  if (!has_keys && !is_loopback(host)) {
    return fail("forbidden",
                fmt::format("the Host {} is foreign, and this server has no keys", quote(host)),
                "Call it as localhost or 127.0.0.1, or start it with --keys.");
  }
  const std::string origin = to_lower(exchange.header("origin"));
  if (!exchange.headers.contains("origin") || origin == "http://" + host ||
      origin == "https://" + host)
    return {};
  return fail("forbidden", fmt::format("the Origin {} is foreign", quote(origin)),
              "Call mayfly from your backend, not from a web page.");
}

Expected<void> check_method(const Exchange& exchange, const std::string& method) {
  if (exchange.method == method || (method == "GET" && exchange.method == "HEAD")) return {};
  return fail("method_not_allowed",
              fmt::format("{} does not take {}", exchange.path, quote(exchange.method)),
              "Use " + method + ".");
}

}  // namespace

Service::Service(const ServiceOptions& options, Budget& budget)
    : budget_(budget),
      limiter_(options.user_rate, options.key_rate),
      queue_(options.max_running, options.max_waiting, max_queue_wait),
      refusals_(options.runner.audit_file) {
  for (const Policy& policy : options.policies) runners_.emplace_back(policy, options.runner);
  if (options.key_file) keys_.emplace(*options.key_file);
}

Expected<Handler::Answer> Service::route(Exchange& exchange) {
  if (const auto allowed = check_browser(exchange, keys_.has_value()); !allowed)
    return failure(allowed);
  const auto get = [&](std::function<Response()> page) -> Expected<Answer> {
    if (exchange.headers.contains("transfer-encoding") ||
        parse_whole(exchange.header("content-length")) > 0) {
      if (exchange.method == "GET" || exchange.method == "HEAD")
        return fail("bad_request", exchange.path + " takes no body", "Send none.");
    }
    return check_method(exchange, "GET").map([&] {
      return Answer([page](Exchange& /*exchange*/) { return page(); });
    });
  };
  if (exchange.path == "/healthz")
    return get([] { return Response{.body = R"({"status":"ok"})"}; });
  if (exchange.path == "/readyz") return get([this] { return readiness(); });
  if (exchange.path == "/openapi.json")
    return get([] { return Response{.body = std::string(server_files().front().content)}; });

  const auto key = authenticate(exchange);
  if (!key) return failure(key);
  exchange.caller = key->name;
  if (exchange.path == "/metrics") return get([this] { return metrics_page(); });
  if (exchange.path != "/v1/runs")
    return fail("not_found", "there is no route " + quote(exchange.path), "See /openapi.json.");
  if (const auto allowed = check_method(exchange, "POST"); !allowed) return failure(allowed);
  if (const std::string type = exchange.header("content-type");
      to_lower(trim(split(type, ';').front())) != "application/json") {
    return fail("unsupported_media_type",
                fmt::format("the body is declared as {}, not as JSON", quote(type)),
                "Send the header Content-Type: application/json.");
  }
  if (draining_) return shutting_down();
  return [this, key = *key](Exchange& whole) { return post_run(whole, key); };
}

Expected<Key> Service::authenticate(const Exchange& exchange) {
  if (!keys_) return Key{};
  const std::string header = exchange.header("authorization");
  const bool bearer = to_lower(header).starts_with("bearer ");
  const auto key =
      bearer ? keys_->find(trim(std::string_view(header).substr(7))) : std::optional<Key>();
  if (!key)
    return fail_for_now("invalid_key_file", "the server cannot read its key file",
                        "See the server's log.");
  if (*key) return **key;
  return fail("unauthorized", bearer ? "the key is unknown or revoked" : "the request has no key",
              "Send the header Authorization: Bearer KEY, with a key from `mayfly keys add`.");
}

Expected<Runner*> Service::runner_for(const Request& request, const Key& key) {
  const std::string& fallback = runners_.front().policy().name();
  const std::vector<std::string> own = key.policies.empty() ? std::vector{fallback} : key.policies;
  const std::string& name = request.policy.empty() ? fallback : request.policy;
  std::vector<std::string> usable;
  Runner* named = nullptr;
  for (Runner& runner : runners_) {
    if (!keys_ || std::ranges::count(own, runner.policy().name()) > 0)
      usable.push_back(runner.policy().name());
    if (runner.policy().name() == name) named = &runner;
  }
  const std::string fix = usable.empty() ? "Ask for a key that has one of the server's policies."
                                         : fmt::format("Set 'policy' to one of: {}.", join(usable));
  if (named == nullptr)
    return fail("unknown_policy", "the server has no policy " + quote(name), fix);
  if (std::ranges::count(usable, name) == 0)
    return fail("forbidden", "this key may not use the policy " + quote(name), fix);
  return named;
}

Response Service::post_run(Exchange& exchange, const Key& key) {
  auto parsed = parse_request(decode_text(std::exchange(exchange.body, {})));
  if (!parsed) return refuse(key.name, parsed.error());
  Request& request = *parsed;
  request.caller = key.name;
  const auto runner = runner_for(request, key);
  const auto checked = runner.and_then([&](Runner* found) { return found->check(request); });
  if (!checked) return refuse_request(request, checked.error());

  if (const auto wait = limiter_.admit(key.name, request.end_user, Clock::now()); wait > 0s) {
    const std::string seconds =
        std::to_string(std::chrono::ceil<std::chrono::seconds>(wait).count());
    Response response =
        refuse_request(request, {"rate_limited", "this key or end user has passed its rate",
                                 "Try again in " + seconds + "s.", true});
    response.headers["Retry-After"] = seconds;
    return response;
  }
  auto slot = queue_.enter(key.name, request.end_user, exchange.hung_up);
  if (slot &&
      !exchange.share.reserve_result((*runner)->policy().max_result_bytes(), exchange.hung_up))
    slot = cancelled();
  if (!slot) return refuse_request(request, slot.error());

  auto job = [this, runner = *runner, request = std::move(request), slot = std::move(*slot),
              stop = exchange.hung_up](const OutputCallback& on_output) {
    return run(*runner, request, on_output, stop);
  };
  if (contains(to_lower(exchange.header("accept")), "text/event-stream"))
    return stream_events(std::move(job));
  const auto result = job({});
  return result ? Response{.body = to_json(*result)} : problem(result.error());
}

Expected<Result> Service::run(Runner& runner, const Request& request,
                              const OutputCallback& on_output, const std::stop_token& stop) {
  const Deadline start = Clock::now();
  auto result = runner.run(request, on_output, stop);
  if (result) {
    metrics_.count_run(runner.policy().name(), *result, Clock::now() - start);
    log::info(fmt::format("run {} {} in {:.1f} ms, {}, policy {}, key {}", result->id,
                          to_string(result->status), to_millis(Clock::now() - start),
                          result->warm ? "warm" : "cold", runner.policy().name(),
                          quote(request.caller)));
  } else {
    metrics_.count_error(result.error().code);
    log::warn(fmt::format("a run of the key {} failed: {}", quote(request.caller),
                          result.error().message));
  }
  return result;
}

Response Service::refuse(const std::optional<std::string>& caller, const Error& error) {
  if (caller) return refuse_request({.caller = *caller}, error);
  metrics_.count_error(error.code);
  refusals_.count(error);
  return problem(error);
}

Response Service::refuse_request(const Request& request, const Error& error) {
  metrics_.count_error(error.code);
  refusals_.record(request, error);
  return problem(error);
}

Response Service::readiness() {
  if (draining_) return problem(shutting_down().value());
  for (Runner& runner : runners_) {
    const auto ready = runner.ready();
    if (ready) continue;
    // Anyone may ask, and the cause can name images and paths.
    const Error hidden{ready.error().code, "the server is not ready", "See the server's log.",
                       true};
    return problem(keys_ ? hidden : ready.error());
  }
  return {.body = R"({"status":"ready"})"};
}

Response Service::metrics_page() const {
  std::map<std::string, std::int64_t> pooled;
  for (const Runner& runner : runners_)
    pooled[label("policy", runner.policy().name())] = static_cast<std::int64_t>(runner.pooled());
  const auto gauge = [](const char* name, const char* help, auto value) {
    return metric(name, "gauge", help, {{"", static_cast<std::int64_t>(value)}});
  };
  return {.content_type = "text/plain; version=0.0.4; charset=utf-8",
          .body = metrics_.text() +
                  metric("mayfly_pool_ready", "gauge", "Sandboxes that wait for code.", pooled) +
                  gauge("mayfly_running", "Runs under way.", queue_.running()) +
                  gauge("mayfly_queued", "Requests that wait for their turn.", queue_.waiting()) +
                  gauge("mayfly_in_flight_bytes", "Bytes held or set aside for bodies and results.",
                        budget_.used())};
}

}  // namespace mayfly::server
