#include <fmt/core.h>

#include <csignal>
#include <utility>

#include "base/signal_names.hpp"
#include "base/text.hpp"
#include "compat/docker/call.hpp"
#include "compat/docker/create_body.hpp"
#include "compat/docker/query.hpp"
#include "compat/docker/views.hpp"
#include "policy/image_names.hpp"

namespace mayfly::compat::docker {
namespace {

using container::Blueprint;
using container::ContainerPtr;
using container::State;
using container::WaitCondition;

constexpr std::chrono::seconds default_stop_timeout = 10s;
// No container lives longer than this.
constexpr std::chrono::seconds max_stop_timeout = 24h;

http::Response not_modified() { return {.status = 304}; }

Expected<http::Response> create_container(Call& call) {
  if (auto accepting = call.engine.service().check_accepting(); !accepting)
    return failure(accepting);
  if (auto checked = check_platform(call.exchange.query); !checked) return failure(checked);
  const container::Context context = call.engine.context();
  auto config = read_create_body(call.exchange.body, context.spec());
  if (!config) return failure(config);
  const auto created =
      call.engine.create(context, call.caller(), call.peer, call.query("name"), std::move(*config));
  if (!created) return failure(created);
  const Blueprint& blueprint = (*created)->blueprint();
  return http::json_reply({{"Id", blueprint.id}, {"Warnings", blueprint.main.warnings}}, 201);
}

Expected<http::Response> start_container(Call& call, const ContainerPtr& container) {
  if (auto accepting = call.engine.service().check_accepting(); !accepting)
    return failure(accepting);
  const auto started = container->start(call.caller());
  if (!started) return failure(started);
  return *started ? http::no_content() : not_modified();
}

Expected<http::Response> inspect_container(Call& /*call*/, const ContainerPtr& container) {
  return http::json_reply(
      container_details(container->blueprint(), container->status(), spec_of(container->policy())));
}

// Docker takes any regular expression for a name. Here it is text with the two anchors, because a
// client could make the standard libraries' matchers take any amount of time.
bool is_unsupported_pattern(const std::string& pattern) {
  return pattern.find_first_of("|*+?()[]{}\\") != std::string::npos;
}

bool matches_name(std::string_view pattern, const std::string& name) {
  const bool is_at_start = pattern.starts_with('^');
  if (is_at_start) pattern.remove_prefix(1);
  const bool is_at_end = pattern.ends_with('$');
  if (is_at_end) pattern.remove_suffix(1);
  const std::string text = pattern.starts_with('/') ? "/" + name : name;
  if (is_at_start && is_at_end) return text == pattern;
  if (is_at_start) return text.starts_with(pattern);
  return is_at_end ? text.ends_with(pattern) : contains(text, pattern);
}

bool is_listed(const Blueprint& blueprint, const container::ContainerStatus& status,
               const Filters& filters) {
  const auto has_id = [&](const std::string& id) { return blueprint.id.starts_with(id); };
  const auto has_name = [&](const std::string& name) { return matches_name(name, blueprint.name); };
  const auto has_image = [&](const std::string& image) {
    return blueprint.image.id.starts_with(image) ||
           blueprint.image.id.starts_with("sha256:" + image) ||
           std::ranges::count(blueprint.image.names, short_image_name(image)) > 0;
  };
  const std::string exit_code =
      status.state == State::exited ? std::to_string(status.exit_code) : "";
  return filters.passes("id", has_id) && filters.passes("name", has_name) &&
         filters.passes("ancestor", has_image) && filters.passes("exited", exit_code) &&
         filters.passes("status", state_name(status.state)) &&
         filters.passes_labels(labels_of(blueprint));
}

Expected<http::Response> list_containers(Call& call) {
  const auto filters = Filters::read(call.exchange.query, "ancestor exited id label name status");
  if (!filters) return failure(filters);
  if (filters->has("name") && filters->passes("name", is_unsupported_pattern)) {
    return fail("invalid_request", "the filter name takes no regular expression",
                "Give plain text, with ^ or $ if you like. Repeat the filter for several names.");
  }
  const auto limit = read_count(call.exchange.query, "limit");
  if (!limit) return failure(limit);
  const std::int64_t at_most = limit->value_or(0);
  const bool lists_all = is_true(call.query("all")) || at_most > 0 || filters->has("status");

  Json listed = Json::array();
  for (const ContainerPtr& container : call.engine.list(call.peer.uid)) {
    const container::ContainerStatus status = container->status();
    if (!lists_all && status.state != State::running) continue;
    if (!is_listed(container->blueprint(), status, *filters)) continue;
    listed.push_back(container_summary(container->blueprint(), status));
    if (std::ssize(listed) == at_most) break;
  }
  return http::json_reply(listed);
}

Expected<int> read_signal(const Call& call, int fallback) {
  const std::string name = call.query("signal");
  if (name.empty()) return fallback;
  if (const auto number = parse_signal(name)) return *number;
  return fail("invalid_request", "invalid signal: " + quote(name), "Give a name such as SIGTERM.");
}

Expected<http::Response> wait_until_stopped(Call& call, container::Container& container,
                                            std::uint64_t exits) {
  if (!container.wait(WaitCondition::not_running, exits, call.caller().stop)) return cancelled();
  return http::no_content();
}

Expected<http::Response> stop_container(Call& call, const ContainerPtr& container) {
  const Blueprint& blueprint = container->blueprint();
  const int images_signal = parse_signal(blueprint.image.stop_signal).value_or(SIGTERM);
  const auto signal = read_signal(call, blueprint.config.stop_signal.value_or(images_signal));
  if (!signal) return failure(signal);
  const auto seconds = read_count(call.exchange.query, "t");
  if (!seconds) return failure(seconds);

  std::chrono::seconds patience = blueprint.config.stop_timeout.value_or(default_stop_timeout);
  if (!call.query("t").empty()) patience = std::chrono::seconds(seconds->value_or(-1));
  // A negative time means that the client would wait for ever.
  if (patience < 0s || patience > max_stop_timeout) patience = max_stop_timeout;
  const std::uint64_t exits = container->status().exits;
  if (!container->stop(*signal, patience)) return not_modified();
  return wait_until_stopped(call, *container, exits);
}

Expected<http::Response> kill_container(Call& call, const ContainerPtr& container) {
  const auto signal = read_signal(call, SIGKILL);
  if (!signal) return failure(signal);
  const std::uint64_t exits = container->status().exits;
  if (!container->signal(*signal)) {
    return fail("conflict",
                fmt::format("Cannot kill container: {}: Container {} is not running",
                            call.reference, container->blueprint().id),
                "");
  }
  if (*signal != SIGKILL) return http::no_content();
  return wait_until_stopped(call, *container, exits);
}

Expected<http::Response> resize_container(Call& call, const ContainerPtr& container) {
  const auto size = read_terminal_size(call.exchange.query);
  if (!size) return failure(size);
  container->resize(*size);
  return http::Response{.content_type = "text/plain"};
}

Expected<http::Response> remove_container(Call& call, const ContainerPtr& container) {
  if (is_true(call.query("force"))) {
    container->remove();
  } else if (!container->remove_unless_running()) {
    return fail("conflict", "You cannot remove a running container " + container->blueprint().id,
                "Stop the container first, or force the removal.");
  }
  return http::no_content();
}

}  // namespace

Routes container_routes() {
  return {{"POST", "/containers/create", create_container},
          {"GET", "/containers/json", list_containers},
          {"GET", "/containers/{}/json", with_container(inspect_container)},
          {"POST", "/containers/{}/start", with_container(start_container)},
          {"POST", "/containers/{}/stop", with_container(stop_container)},
          {"POST", "/containers/{}/kill", with_container(kill_container)},
          {"POST", "/containers/{}/resize", with_container(resize_container)},
          {"DELETE", "/containers/{}", with_container(remove_container)}};
}

}  // namespace mayfly::compat::docker
