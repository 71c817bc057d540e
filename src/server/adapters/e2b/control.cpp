// The calls that create, find and end sandboxes.

#include <algorithm>
#include <charconv>

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "policy/spec.hpp"
#include "server/adapters/e2b/sandboxes.hpp"
#include "server/adapters/reader.hpp"
#include "server/adapters/translation.hpp"

namespace mayfly::server::e2b {
namespace {

using Body = Route::Body;

constexpr double usual_timeout = 300;
constexpr std::size_t max_metadata = 64 * kib;
// Clients choose features by it. This one has them upload with multipart, and name no user.
constexpr const char* envd_version = "0.4.0";

Json identity_of(const Sandbox& sandbox) {
  return {{"sandboxID", sandbox.open->session.id()},
          {"templateID", sandbox.template_id},
          {"clientID", "mayfly"},
          {"envdVersion", envd_version}};
}

Response credentials_of(const Sandbox& sandbox, unsigned status) {
  Json body = identity_of(sandbox);
  body["envdAccessToken"] = sandbox.token;
  return json_reply(body, status);
}

Json details_of(const Sandbox& sandbox) {
  const auto at = [](Deadline time) {
    return timestamp(std::chrono::system_clock::now() + (time - Clock::now()));
  };
  const PolicySpec& policy = spec_of(sandbox.open->policy);
  Json body = identity_of(sandbox);
  body.update({{"startedAt", at(sandbox.started)},
               {"endAt", at(sandbox.open->ends_at)},
               {"state", "running"},
               {"cpuCount", (policy.limits.nano_cpus + nano_per_cpu - 1) / nano_per_cpu},
               {"memoryMB", policy.limits.memory.count / mib},
               {"diskSizeMB", policy.filesystem.workspace.count / mib},
               {"metadata", sandbox.metadata}});
  return body;
}

std::string percent_decoded(std::string_view text) {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    unsigned char byte = text[at] == '+' ? ' ' : text[at];
    if (text[at] == '%' && at + 2 < text.size() &&
        std::from_chars(&text[at + 1], &text[at + 1] + 2, byte, 16).ptr == &text[at + 1] + 2)
      at += 2;
    plain += static_cast<char>(byte);
  }
  return plain;
}

// A query inside the query, whose names and values are encoded once more.
bool has_metadata(const Sandbox& sandbox, const std::string& query) {
  return std::ranges::all_of(split(query, '&'), [&](std::string_view pair) {
    const std::size_t equals = std::min(pair.find('='), pair.size());
    const auto found =
        sandbox.metadata.find(percent_decoded(percent_decoded(pair.substr(0, equals))));
    return pair.empty() ||
           (found != sandbox.metadata.end() &&
            found->second ==
                percent_decoded(percent_decoded(pair.substr(std::min(equals + 1, pair.size())))));
  });
}

bool is_wanted(const Sandbox& sandbox, const Fields& query) {
  const std::string state = field(query, "state");
  const std::string template_id = field(query, "template");
  // The clients send a time in UTC, which compares as text.
  return (state.empty() || contains(state, "running")) &&
         (template_id.empty() || template_id == sandbox.template_id) &&
         details_of(sandbox)["startedAt"] >= field(query, "startedAfter") &&
         has_metadata(sandbox, field(query, "metadata"));
}

Expected<void> check_features(const Json& body) {
  for (const char* name : {"autoPause", "autoResume", "mcp", "iam", "volumeMounts", "network"}) {
    Json value = member(body, name);
    if (value.is_object()) value.erase("allowPublicTraffic");
    if (!value.empty() && value != false && member(value, "enabled") != false)
      return unsupported(name);
  }
  return {};
}

class Control {
 public:
  Control(Dispatcher& dispatcher, std::shared_ptr<Sandboxes> sandboxes)
      : dispatcher_(dispatcher), sandboxes_(std::move(sandboxes)) {}

  Expected<Response> create(Exchange& exchange) {
    const auto body = take_object(exchange);
    if (const auto checked = body.and_then(check_features); !checked) return failure(checked);
    Reader reader(*body);
    const auto sandbox = std::make_shared<Sandbox>();
    sandbox->key = *exchange.key;
    sandbox->token = random_hex(24);
    sandbox->template_id = reader.required_text("templateID");
    sandbox->metadata = reader.text_map("metadata");
    SessionOptions options = dispatcher_.session_limits();
    options.idle_timeout = options.max_age;
    options.env = reader.text_map("envVars");
    sandbox->network = reader.flag("allow_internet_access", true);
    sandbox->contexts["default"];
    const double timeout = reader.number("timeout").value_or(usual_timeout);
    if (dump(sandbox->metadata).size() > max_metadata)
      reader.complain("metadata", "must have at most 64KiB");
    const bool stock =
        sandbox->template_id == "base" || sandbox->template_id == "code-interpreter-v1";
    const auto runner = reader.outcome().and_then([&] {
      return stock ? dispatcher_.usual_runner(*exchange.key)
                   : dispatcher_.runner_for(*exchange.key, sandbox->template_id);
    });
    const auto open = runner.and_then([&](Runner* found) {
      return dispatcher_.open_session(exchange, found->policy().name(), options);
    });
    if (!open) return failure(open);
    sandbox->open = *open;
    sandbox->open->ends_at = end_after(*sandbox, timeout);
    sandboxes_->add(sandbox);
    return credentials_of(*sandbox, 201);
  }

  Expected<Response> list(Exchange& exchange) {
    if (is_shared(*exchange.key)) {
      return fail("forbidden",
                  "callers with no key may not list sandboxes, since they would see each other's",
                  "Send a key.");
    }
    const auto limit = static_cast<std::size_t>(
        std::max<std::int64_t>(parse_whole(field(exchange.query, "limit")).value_or(100), 1));
    const bool ascending = field(exchange.query, "order") == "asc";
    const auto after = parse_whole(field(exchange.query, "nextToken"));
    auto owned = sandboxes_->owned_by(*exchange.key);
    if (ascending) std::reverse(owned.begin(), owned.end());
    Json page = Json::array();
    Response response;
    std::int64_t last = 0;
    for (const auto& sandbox : owned) {
      const std::int64_t started = sandbox->started.time_since_epoch().count();
      if ((after && (ascending ? started <= *after : started >= *after)) ||
          !is_wanted(*sandbox, exchange.query))
        continue;
      if (page.size() == limit) {
        response.headers["X-Next-Token"] = std::to_string(last);
        break;
      }
      page.push_back(details_of(*sandbox));
      last = started;
    }
    response.body = dump(page);
    return response;
  }

  Expected<Response> show(Exchange& exchange) {
    return named(exchange).map(
        [](const auto& sandbox) { return json_reply(details_of(*sandbox)); });
  }

  Expected<Response> kill(Exchange& exchange) {
    return named(exchange).map([](const auto& sandbox) {
      sandbox->open->session.close();
      return Response{204};
    });
  }

  // Connecting can only lengthen a sandbox's life.
  Expected<Response> set_timeout(bool connecting, Exchange& exchange) {
    const auto sandbox = named(exchange);
    const auto body =
        sandbox.and_then([&](const auto& /*sandbox*/) { return take_object(exchange); });
    if (!body) return failure(body);
    Reader reader(*body);
    const auto timeout = reader.number("timeout");
    if (!timeout && !connecting) reader.complain("timeout", "is required");
    if (const auto read = reader.outcome(); !read) return failure(read);
    std::atomic<Deadline>& ends_at = (*sandbox)->open->ends_at;
    const Deadline wanted = end_after(**sandbox, timeout.value_or(usual_timeout));
    ends_at = connecting ? std::max(ends_at.load(), wanted) : wanted;
    return connecting ? credentials_of(**sandbox, 200) : Response{204};
  }

 private:
  Expected<std::shared_ptr<Sandbox>> named(const Exchange& exchange) {
    auto sandbox = sandboxes_->find(exchange.parameters.at(0));
    return sandbox && (*sandbox)->key.sha256 != exchange.key->sha256 ? sandboxes_->find("")
                                                                     : sandbox;
  }

  [[nodiscard]] Deadline end_after(const Sandbox& sandbox, double seconds) const {
    const Millis max_age = dispatcher_.session_limits().max_age;
    return std::min(Clock::now() + lowered(seconds, max_age).value_or(0ms),
                    sandbox.started + max_age);
  }

  Dispatcher& dispatcher_;
  const std::shared_ptr<Sandboxes> sandboxes_;
};

}  // namespace

std::vector<Route> control_routes(Dispatcher& dispatcher,
                                  const std::shared_ptr<Sandboxes>& sandboxes) {
  const auto control = std::make_shared<Control>(dispatcher, sandboxes);
  const auto to = [&](auto method, auto... more) {
    return std::bind_front(method, control, more...);
  };
  std::vector<Route> routes;
  for (const std::string prefix : {"/sandboxes", "/v2/sandboxes"}) {
    routes.insert(routes.end(),
                  {{"POST", prefix, Body::json, to(&Control::create)},
                   {"GET", prefix, Body::none, to(&Control::list)},
                   {"GET", prefix + "/{}", Body::none, to(&Control::show)},
                   {"DELETE", prefix + "/{}", Body::none, to(&Control::kill)},
                   {"POST", prefix + "/{}/connect", Body::json, to(&Control::set_timeout, true)},
                   {"POST", prefix + "/{}/timeout", Body::json, to(&Control::set_timeout, false)}});
    for (const char* method : {"GET", "POST", "PUT"}) {
      routes.push_back({method, prefix + "/{}/{*}", Body::any, [](Exchange& exchange) {
                          return unsupported(quote(exchange.parameters.at(1)));
                        }});
    }
  }
  for (const char* method : {"GET", "POST", "DELETE"}) {
    for (const char* pattern :
         {"/templates{*}", "/{}/templates{*}", "/volumes{*}", "/snapshots{*}"})
      routes.push_back({method, pattern, Body::any,
                        [](Exchange& exchange) { return unsupported(quote(exchange.path)); }});
  }
  return routes;
}

}  // namespace mayfly::server::e2b
