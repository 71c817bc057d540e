// The calls that create, pause, resume and end sandboxes.

#include "compat/e2b/control.hpp"

#include <cmath>
#include <functional>
#include <utility>

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "compat/e2b/routes.hpp"
#include "compat/reader.hpp"

namespace mayfly::compat::e2b {
namespace {

constexpr std::size_t token_bytes = 24;
// Clients choose their features by this version. It is the first with all the options of a watcher.
constexpr const char* envd_version = "0.6.4";

Response credentials_reply(const Lifecycle& sandbox, unsigned status) {
  Json body = identity_json(sandbox);
  body["envdAccessToken"] = sandbox.settings().token;
  return json_reply(body, status);
}

// A client sends every feature's field, with a value that means "off" unless the user set it.
bool asks_for_feature(Json value) {
  if (value.is_object()) value.erase("allowPublicTraffic");
  const bool is_off = value.empty() || value == false || member(value, "enabled") == false;
  return !is_off;
}

Expected<void> check_features(const Json& body) {
  for (const char* name : {"mcp", "iam", "volumeMounts", "network"}) {
    if (asks_for_feature(member(body, name))) return unsupported(name);
  }
  return {};
}

bool read_auto_resume(const Json& body, Reader& reader) {
  if (!reader.has("autoResume")) return false;
  const Json& value = member(body, "autoResume");
  const Json& enabled = value.is_object() ? member(value, "enabled") : value;
  if (!enabled.is_boolean() && !enabled.is_null())
    reader.reject("autoResume", R"(must be {"enabled": true} or {"enabled": false})");
  return enabled == true;
}

Expected<SandboxSettings> take_settings(Service& service, Exchange& exchange) {
  const auto body = take_object(exchange);
  if (!body) return failure(body);
  const auto supported = check_features(*body);
  if (!supported) return failure(supported);

  Reader reader(*body);
  SandboxSettings settings{
      .token = random_hex(token_bytes),
      .template_id = reader.required_text("templateID"),
      .metadata = reader.text_map("metadata"),
      .session = service.session_defaults(),
      .timeout_seconds = reader.number("timeout").value_or(default_timeout_seconds),
      .network = reader.flag("allow_internet_access").value_or(true),
      .auto_pause = reader.flag("autoPause").value_or(false),
      .auto_resume = read_auto_resume(*body, reader)};
  // A sandbox lasts until its timeout, whether it is used or not.
  settings.session.idle_timeout = settings.session.max_age;
  settings.session.env = reader.text_map("envVars");
  if (dump(settings.metadata).size() > max_metadata)
    reader.reject("metadata", "must have at most 64KiB");
  if (const auto read = reader.outcome(); !read) return failure(read);
  return settings;
}

// E2B's own templates stand for the key's default policy. Any other template names a policy.
Expected<Policy> policy_for_template(Service& service, const service::Key& key,
                                     const std::string& template_id) {
  if (template_id == "base" || template_id == "code-interpreter-v1")
    return service.default_policy(key);
  return service.find_policy(key, template_id);
}

Expected<Response> create(Service& service, SandboxTable& table, Exchange& exchange) {
  auto settings = take_settings(service, exchange);
  if (!settings) return failure(settings);
  const auto policy = policy_for_template(service, exchange.key(), settings->template_id);
  if (!policy) return failure(policy);
  const auto session = service.open_session(*exchange.caller, policy->name(), settings->session);
  if (!session) return failure(session);
  const auto sandbox = std::make_shared<Lifecycle>(service, *session, std::move(*settings));
  table.add(sandbox);
  return credentials_reply(*sandbox, 201);
}

Expected<Response> kill_sandbox(Exchange& /*exchange*/, Lifecycle& sandbox) {
  sandbox.end("it was killed");
  return http::no_content();
}

// The body of any of the calls that change a sandbox's life.
struct LifeChange {
  std::optional<double> timeout_seconds;
  std::optional<bool> auto_pause;
  std::optional<bool> memory;
};

Expected<LifeChange> take_life_change(Exchange& exchange) {
  const auto body = take_object(exchange);
  if (!body) return failure(body);
  Reader reader(*body);
  const LifeChange change{.timeout_seconds = reader.number("timeout"),
                          .auto_pause = reader.flag("autoPause"),
                          .memory = reader.flag("memory")};
  if (const auto read = reader.outcome(); !read) return failure(read);
  return change;
}

Expected<Response> set_timeout(Exchange& exchange, Lifecycle& sandbox) {
  const auto change = take_life_change(exchange);
  if (!change) return failure(change);
  if (!change->timeout_seconds) return fail("invalid_request", "timeout is required", "");
  const auto set = sandbox.set_timeout(*exchange.caller, *change->timeout_seconds);
  if (!set) return failure(set);
  return http::no_content();
}

Expected<Response> pause_sandbox(Exchange& exchange, Lifecycle& sandbox) {
  const auto change = take_life_change(exchange);
  if (!change) return failure(change);
  // No pause keeps the memory. But in E2B, no call wakes a sandbox that was paused without it.
  const auto wake = change->memory == false ? Lifecycle::Wake::no : Lifecycle::Wake::if_enabled;
  const auto paused = sandbox.pause(*exchange.caller, wake);
  if (!paused) return failure(paused);
  return http::no_content();
}

// Connecting can lengthen a sandbox's life, but cannot shorten it.
Expected<Response> reconnect(Exchange& exchange, Lifecycle& sandbox) {
  const auto change = take_life_change(exchange);
  if (!change) return failure(change);
  const double seconds = change->timeout_seconds.value_or(default_timeout_seconds);
  const auto resumed = sandbox.connect(*exchange.caller, seconds);
  if (!resumed) return failure(resumed);
  return credentials_reply(sandbox, *resumed ? 201 : 200);
}

// Older clients call this in place of `connect`.
Expected<Response> resume_sandbox(Exchange& exchange, Lifecycle& sandbox) {
  const auto change = take_life_change(exchange);
  if (!change) return failure(change);
  const double seconds = change->timeout_seconds.value_or(default_timeout_seconds);
  const auto resumed = sandbox.connect(*exchange.caller, seconds);
  if (!resumed) return failure(resumed);
  if (!*resumed) return fail("already_running", "the sandbox is already running", "");
  if (change->auto_pause) sandbox.set_auto_pause(*change->auto_pause);
  return credentials_reply(sandbox, 201);
}

using SandboxCall = std::function<Expected<Response>(Exchange&, Lifecycle&)>;

Expected<Response> answer_for_sandbox(const SandboxTable& table, const SandboxCall& call,
                                      Exchange& exchange) {
  const auto sandbox = table.find(exchange.key(), exchange.parameters.at(0));
  if (!sandbox) return failure(sandbox);
  return call(exchange, **sandbox);
}

Expected<Response> refuse_action(Exchange& exchange) {
  return unsupported(quote(exchange.parameters.at(1)));
}

Expected<Response> refuse_path(Exchange& exchange) { return unsupported(quote(exchange.path)); }

}  // namespace

Json identity_json(const Lifecycle& sandbox) {
  return {{"sandboxID", sandbox.id()},
          {"templateID", sandbox.settings().template_id},
          {"clientID", "mayfly"},
          {"envdVersion", envd_version}};
}

std::int64_t cpu_count(const Lifecycle& sandbox) {
  return std::llround(std::ceil(sandbox.policy().cpus()));
}

std::vector<Route> control_routes(Service& service, const std::shared_ptr<SandboxTable>& table) {
  using Body = Route::Body;
  const auto with_table = [&service, &table](auto answer) {
    return
        [&service, table, answer](Exchange& exchange) { return answer(service, *table, exchange); };
  };
  const auto with_sandbox = [&table](const SandboxCall& call) {
    return [table, call](Exchange& exchange) { return answer_for_sandbox(*table, call, exchange); };
  };
  const SandboxCall metrics = std::bind_front(show_metrics, std::ref(service));

  std::vector<Route> routes{{"GET", "/sandboxes/metrics", Body::none, refuse_path}};
  for (const std::string prefix : {"/sandboxes", "/v2/sandboxes"}) {
    routes.push_back({"POST", prefix, Body::json, with_table(create)});
    routes.push_back({"GET", prefix, Body::none, with_table(list_sandboxes)});
    routes.push_back({"GET", prefix + "/{}", Body::none, with_sandbox(show_sandbox)});
    routes.push_back({"DELETE", prefix + "/{}", Body::none, with_sandbox(kill_sandbox)});
    routes.push_back({"GET", prefix + "/{}/metrics", Body::none, with_sandbox(metrics)});
    routes.push_back({"POST", prefix + "/{}/connect", Body::json, with_sandbox(reconnect)});
    routes.push_back({"POST", prefix + "/{}/timeout", Body::json, with_sandbox(set_timeout)});
    routes.push_back({"POST", prefix + "/{}/pause", Body::json, with_sandbox(pause_sandbox)});
    routes.push_back({"POST", prefix + "/{}/resume", Body::json, with_sandbox(resume_sandbox)});
    for (const char* method : {"GET", "POST", "PUT"})
      routes.push_back({method, prefix + "/{}/{*}", Body::any, refuse_action});
  }
  for (const char* method : {"GET", "POST", "PUT", "PATCH", "DELETE"}) {
    for (const char* pattern : {"/templates{*}", "/{}/templates{*}", "/volumes{*}",
                                "/volumecontent{*}", "/snapshots{*}", "/secrets{*}"})
      routes.push_back({method, pattern, Body::any, refuse_path});
  }
  return routes;
}

}  // namespace mayfly::compat::e2b
