// The calls that create, find and end sandboxes.

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "compat/e2b/routes.hpp"
#include "compat/reader.hpp"
#include "http/query.hpp"

namespace mayfly::compat::e2b {
namespace {

constexpr double default_timeout_seconds = 300;
constexpr std::int64_t default_page_size = 100;
constexpr std::size_t max_metadata = 64 * kib;
constexpr std::size_t token_bytes = 24;
// Clients choose their features by this version. It makes them upload with multipart, and name no
// user.
constexpr const char* envd_version = "0.4.0";

Json identity_json(const Sandbox& sandbox) {
  return {{"sandboxID", sandbox.session->id()},
          {"templateID", sandbox.state->template_id},
          {"clientID", "mayfly"},
          {"envdVersion", envd_version}};
}

Json credentials_json(const Sandbox& sandbox) {
  Json body = identity_json(sandbox);
  body["envdAccessToken"] = sandbox.state->token;
  return body;
}

std::string wall_clock_time(Deadline time) {
  return timestamp(std::chrono::system_clock::now() + (time - Clock::now()));
}

Json details_json(const Sandbox& sandbox) {
  const Policy& policy = sandbox.session->policy();
  Json body = identity_json(sandbox);
  body.update({{"startedAt", wall_clock_time(sandbox.session->opened_at())},
               {"endAt", wall_clock_time(sandbox.session->ends_at())},
               {"state", "running"},
               {"cpuCount", std::llround(std::ceil(policy.cpus()))},
               {"memoryMB", policy.memory_bytes() / mib},
               {"diskSizeMB", policy.workspace_bytes() / mib},
               {"metadata", sandbox.state->metadata}});
  return body;
}

// The time at which a sandbox ends if it is to last that much longer, within its maximum age.
Deadline end_after(Service& service, const Sandbox& sandbox, double seconds) {
  const Millis max_age = service.session_defaults().max_age;
  const Deadline wanted = Clock::now() + clamp_time(seconds, max_age).value_or(0ms);
  return std::min(wanted, sandbox.session->opened_at() + max_age);
}

// A client sends every feature's field, with a value that means "off" unless the user set it.
bool asks_for_feature(Json value) {
  if (value.is_object()) value.erase("allowPublicTraffic");
  const bool is_off = value.empty() || value == false || member(value, "enabled") == false;
  return !is_off;
}

Expected<void> check_features(const Json& body) {
  for (const char* name : {"autoPause", "autoResume", "mcp", "iam", "volumeMounts", "network"}) {
    if (asks_for_feature(member(body, name))) return unsupported(name);
  }
  return {};
}

// E2B's own templates stand for the key's default policy. Any other template names a policy.
Expected<Policy> policy_for_template(Service& service, const service::Key& key,
                                     const std::string& template_id) {
  if (template_id == "base" || template_id == "code-interpreter-v1")
    return service.default_policy(key);
  return service.find_policy(key, template_id);
}

Expected<Response> create(Service& service, Exchange& exchange) {
  const auto body = take_object(exchange);
  if (!body) return failure(body);
  const auto supported = check_features(*body);
  if (!supported) return failure(supported);

  Reader reader(*body);
  const auto state = std::make_shared<SandboxState>();
  state->token = random_hex(token_bytes);
  state->template_id = reader.required_text("templateID");
  state->metadata = reader.text_map("metadata");
  SessionOptions options = service.session_defaults();
  // A sandbox lasts until its timeout, whether it is used or not.
  options.idle_timeout = options.max_age;
  options.env = reader.text_map("envVars");
  state->network = reader.flag("allow_internet_access").value_or(true);
  const double timeout = reader.number("timeout").value_or(default_timeout_seconds);
  if (dump(state->metadata).size() > max_metadata)
    reader.reject("metadata", "must have at most 64KiB");
  if (const auto read = reader.outcome(); !read) return failure(read);

  const auto policy = policy_for_template(service, exchange.key(), state->template_id);
  if (!policy) return failure(policy);
  const auto session = service.open_session(*exchange.caller, policy->name(), options);
  if (!session) return failure(session);
  const Sandbox sandbox{.session = *session, .state = state};
  sandbox.session->set_ends_at(end_after(service, sandbox, timeout));
  sandbox.session->attach(state);
  return json_reply(credentials_json(sandbox), 201);
}

// The filter is a query inside the query, and the clients encode its names and values twice.
bool has_metadata(const Sandbox& sandbox, const std::string& filter) {
  const auto decode = [](std::string_view text) {
    return http::decode_query_part(http::decode_query_part(text));
  };
  for (const std::string_view pair : split(filter, '&')) {
    if (pair.empty()) continue;
    const std::size_t equals = pair.find('=');
    const std::string name = decode(pair.substr(0, equals));
    const std::string value = equals == std::string::npos ? "" : decode(pair.substr(equals + 1));
    const auto found = sandbox.state->metadata.find(name);
    if (found == sandbox.state->metadata.end() || found->second != value) return false;
  }
  return true;
}

bool matches_filters(const Sandbox& sandbox, const Fields& query) {
  const std::string states = field(query, "state");
  if (!states.empty() && !contains(states, "running")) return false;
  const std::string template_id = field(query, "template");
  if (!template_id.empty() && template_id != sandbox.state->template_id) return false;
  // The clients send this time in UTC, so it can be compared as text.
  if (wall_clock_time(sandbox.session->opened_at()) < field(query, "startedAfter")) return false;
  return has_metadata(sandbox, field(query, "metadata"));
}

// A sandbox's place in a listing. That of a page's last sandbox is the token for the next page.
std::int64_t position_of(const Sandbox& sandbox) {
  return sandbox.session->opened_at().time_since_epoch().count();
}

// The sandboxes that the query selects, in its order and from its page onwards.
std::vector<Sandbox> select_sandboxes(Service& service, const Exchange& exchange) {
  const bool ascending = field(exchange.query, "order") == "asc";
  const auto last_seen = parse_whole(field(exchange.query, "nextToken"));
  std::vector<Sandbox> selected;
  for (const SessionHandle& session : service.sessions_of(exchange.key())) {
    const Sandbox sandbox{.session = session, .state = session->attachment<SandboxState>()};
    if (!sandbox.state || !matches_filters(sandbox, exchange.query)) continue;
    if (last_seen && ascending && position_of(sandbox) <= *last_seen) continue;
    if (last_seen && !ascending && position_of(sandbox) >= *last_seen) continue;
    selected.push_back(sandbox);
  }
  if (ascending) std::reverse(selected.begin(), selected.end());
  return selected;
}

Expected<Response> list_sandboxes(Service& service, Exchange& exchange) {
  if (http::is_shared(exchange.key())) {
    return fail("forbidden",
                "callers with no key may not list sandboxes, since they would see each other's",
                "Send a key.");
  }
  const auto limit = parse_whole(field(exchange.query, "limit")).value_or(default_page_size);
  const auto page_size = static_cast<std::size_t>(std::max<std::int64_t>(limit, 1));
  std::vector<Sandbox> sandboxes = select_sandboxes(service, exchange);
  Response response;
  if (sandboxes.size() > page_size) {
    sandboxes.resize(page_size);
    response.headers["X-Next-Token"] = std::to_string(position_of(sandboxes.back()));
  }
  // Metadata can make a page large.
  const auto reserved = service.reserve_reply(
      *exchange.caller, static_cast<std::int64_t>(sandboxes.size() * max_metadata));
  if (!reserved) return failure(reserved);
  Json page = Json::array();
  for (const Sandbox& sandbox : sandboxes) page.push_back(details_json(sandbox));
  response.body = dump(page);
  return response;
}

Expected<Sandbox> sandbox_in_path(Service& service, const Exchange& exchange) {
  return find_own_sandbox(service, exchange.key(), exchange.parameters.at(0));
}

Expected<Response> show(Service& service, Exchange& exchange) {
  const auto sandbox = sandbox_in_path(service, exchange);
  if (!sandbox) return failure(sandbox);
  return json_reply(details_json(*sandbox));
}

Expected<Response> kill_sandbox(Service& service, Exchange& exchange) {
  const auto sandbox = sandbox_in_path(service, exchange);
  if (!sandbox) return failure(sandbox);
  sandbox->session->close();
  return http::no_content();
}

// Returns the body's `timeout` in seconds, if it has one.
Expected<std::optional<double>> take_timeout(Exchange& exchange) {
  const auto body = take_object(exchange);
  if (!body) return failure(body);
  Reader reader(*body);
  const std::optional<double> seconds = reader.number("timeout");
  if (const auto read = reader.outcome(); !read) return failure(read);
  return seconds;
}

Expected<Response> set_timeout(Service& service, Exchange& exchange) {
  const auto sandbox = sandbox_in_path(service, exchange);
  if (!sandbox) return failure(sandbox);
  const auto timeout = take_timeout(exchange);
  if (!timeout) return failure(timeout);
  if (!timeout->has_value()) return fail("invalid_request", "timeout is required", "");
  sandbox->session->set_ends_at(end_after(service, *sandbox, **timeout));
  return http::no_content();
}

// Connecting can lengthen a sandbox's life, but cannot shorten it.
Expected<Response> reconnect(Service& service, Exchange& exchange) {
  const auto sandbox = sandbox_in_path(service, exchange);
  if (!sandbox) return failure(sandbox);
  const auto timeout = take_timeout(exchange);
  if (!timeout) return failure(timeout);
  const Deadline wanted = end_after(service, *sandbox, timeout->value_or(default_timeout_seconds));
  sandbox->session->set_ends_at(std::max(sandbox->session->ends_at(), wanted));
  return json_reply(credentials_json(*sandbox));
}

Expected<Response> refuse_action(Exchange& exchange) {
  return unsupported(quote(exchange.parameters.at(1)));
}

Expected<Response> refuse_path(Exchange& exchange) { return unsupported(quote(exchange.path)); }

}  // namespace

std::vector<Route> control_routes(Service& service) {
  using Body = Route::Body;
  const auto with_service = [&](auto answer) { return std::bind_front(answer, std::ref(service)); };
  std::vector<Route> routes;
  for (const std::string prefix : {"/sandboxes", "/v2/sandboxes"}) {
    routes.push_back({"POST", prefix, Body::json, with_service(create)});
    routes.push_back({"GET", prefix, Body::none, with_service(list_sandboxes)});
    routes.push_back({"GET", prefix + "/{}", Body::none, with_service(show)});
    routes.push_back({"DELETE", prefix + "/{}", Body::none, with_service(kill_sandbox)});
    routes.push_back({"POST", prefix + "/{}/connect", Body::json, with_service(reconnect)});
    routes.push_back({"POST", prefix + "/{}/timeout", Body::json, with_service(set_timeout)});
    for (const char* method : {"GET", "POST", "PUT"})
      routes.push_back({method, prefix + "/{}/{*}", Body::any, refuse_action});
  }
  for (const char* method : {"GET", "POST", "DELETE"}) {
    for (const char* pattern :
         {"/templates{*}", "/{}/templates{*}", "/volumes{*}", "/snapshots{*}"})
      routes.push_back({method, pattern, Body::any, refuse_path});
  }
  return routes;
}

}  // namespace mayfly::compat::e2b
