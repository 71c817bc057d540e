// The calls that describe sandboxes.

#include <algorithm>

#include "base/text.hpp"
#include "base/timestamp.hpp"
#include "compat/e2b/control.hpp"
#include "http/query.hpp"

namespace mayfly::compat::e2b {
namespace {

constexpr std::int64_t default_page_size = 100;

const char* state_name(const Lifecycle::Status& status) {
  return status.is_paused ? "paused" : "running";
}

Json details_json(const Lifecycle& sandbox) {
  const Lifecycle::Status status = sandbox.status();
  const SandboxSettings& settings = sandbox.settings();
  // The clients drop the fields that they do not know, but show all of the metadata.
  Fields metadata = settings.metadata;
  if (!status.pause_error.empty()) metadata["mayfly.pauseError"] = status.pause_error;
  Json body = identity_json(sandbox);
  body.update({{"startedAt", format_timestamp(sandbox.started_at())},
               {"endAt", format_timestamp(status.ends_at)},
               {"state", state_name(status)},
               {"cpuCount", cpu_count(sandbox)},
               {"memoryMB", sandbox.policy().memory_bytes() / mib},
               {"diskSizeMB", sandbox.policy().workspace_bytes() / mib},
               {"metadata", metadata},
               {"allowInternetAccess", settings.network}});
  body["lifecycle"] = {{"onTimeout", status.auto_pause ? "pause" : "kill"},
                       {"autoResume", settings.auto_resume}};
  return body;
}

// The filter is a query inside the query, and the clients encode its names and values twice.
bool has_metadata(const Fields& metadata, const std::string& filter) {
  const auto decode = [](std::string_view text) {
    return http::decode_query_part(http::decode_query_part(text));
  };
  for (const std::string_view pair : split(filter, '&')) {
    if (pair.empty()) continue;
    const std::size_t equals = pair.find('=');
    const std::string name = decode(pair.substr(0, equals));
    const std::string value = equals == std::string::npos ? "" : decode(pair.substr(equals + 1));
    const auto found = metadata.find(name);
    if (found == metadata.end() || found->second != value) return false;
  }
  return true;
}

// The route without a version is older than pausing, and its clients expect no paused sandbox.
std::string wanted_states(const Exchange& exchange) {
  std::string states = field(exchange.query, "state");
  if (!states.empty()) return states;
  return exchange.path == "/sandboxes" ? "running" : "running,paused";
}

bool matches_filters(const Lifecycle& sandbox, const Exchange& exchange) {
  const Fields& query = exchange.query;
  if (!contains(wanted_states(exchange), state_name(sandbox.status()))) return false;
  const std::string template_id = field(query, "template");
  if (!template_id.empty() && template_id != sandbox.settings().template_id) return false;
  // The clients send this time in UTC, so it can be compared as text.
  if (format_timestamp(sandbox.started_at()) < field(query, "startedAfter")) return false;
  return has_metadata(sandbox.settings().metadata, field(query, "metadata"));
}

// A sandbox's place in a listing. That of a page's last sandbox is the token for the next page.
std::int64_t position_of(const Lifecycle& sandbox) {
  return sandbox.created_at().time_since_epoch().count();
}

// The sandboxes that the query selects, in its order and from its page onwards.
std::vector<LifecycleHandle> select_sandboxes(const SandboxTable& table, const Exchange& exchange) {
  const bool ascending = field(exchange.query, "order") == "asc";
  const auto last_seen = parse_whole(field(exchange.query, "nextToken"));
  std::vector<LifecycleHandle> selected;
  for (const LifecycleHandle& sandbox : table.owned_by(exchange.key())) {
    if (!matches_filters(*sandbox, exchange)) continue;
    if (last_seen && ascending && position_of(*sandbox) <= *last_seen) continue;
    if (last_seen && !ascending && position_of(*sandbox) >= *last_seen) continue;
    selected.push_back(sandbox);
  }
  if (ascending) std::reverse(selected.begin(), selected.end());
  return selected;
}

}  // namespace

Expected<Response> show_sandbox(Exchange& /*exchange*/, Lifecycle& sandbox) {
  return json_reply(details_json(sandbox));
}

Expected<Response> list_sandboxes(Service& service, const SandboxTable& table, Exchange& exchange) {
  if (http::is_shared(exchange.key())) {
    return fail("forbidden",
                "callers with no key may not list sandboxes, since they would see each other's",
                "Send a key.");
  }
  const auto limit = parse_whole(field(exchange.query, "limit")).value_or(default_page_size);
  const auto page_size = static_cast<std::size_t>(std::max<std::int64_t>(limit, 1));
  std::vector<LifecycleHandle> sandboxes = select_sandboxes(table, exchange);
  Response response;
  if (sandboxes.size() > page_size) {
    sandboxes.resize(page_size);
    response.headers["X-Next-Token"] = std::to_string(position_of(*sandboxes.back()));
  }
  // Metadata can make a page large.
  const auto reserved = service.reserve_reply(
      *exchange.caller, static_cast<std::int64_t>(sandboxes.size() * max_metadata));
  if (!reserved) return failure(reserved);
  Json page = Json::array();
  for (const LifecycleHandle& sandbox : sandboxes) page.push_back(details_json(*sandbox));
  response.body = dump(page);
  return response;
}

}  // namespace mayfly::compat::e2b
