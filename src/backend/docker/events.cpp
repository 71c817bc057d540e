#include "backend/docker/events.hpp"

#include <fmt/core.h>

#include <tuple>

#include "base/text.hpp"

namespace mayfly::docker {
namespace {

constexpr Millis late_report_timeout = 400ms;
constexpr Millis reconnect_interval = 500ms;

// Returns the time as the engine takes it: seconds since 1970, with nine decimals.
std::string timestamp_now() {
  const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
  return fmt::format("{}.{:09}", now.count() / std::nano::den, now.count() % std::nano::den);
}

}  // namespace

void Events::watch(const std::string& container_id) {
  const std::lock_guard lock(mutex_);
  was_killed_[container_id] = false;
}

void Events::forget(const std::string& container_id) {
  const std::lock_guard lock(mutex_);
  was_killed_.erase(container_id);
}

void Events::follow(const std::stop_token& stop) {
  const Json filters{{"event",
                      {"oom", "tag", "untag", "delete", "pull", "load", "import", "reload",
                       "commit", "build", "loadfromarchive"}}};
  std::uint64_t changes = 0;
  // The empty line at the start of each reply also counts as a change, and so begins an epoch.
  const auto on_line = [&](std::string_view line) {
    const Json event = parse_reply(line);
    if (member(event, "Action") == "oom") {
      record_memory_kill(text_of(member(member(event, "Actor"), "ID")));
    } else {
      ++changes;
      epoch_ = changes;
    }
  };
  do {
    // `since` replays what the engine still has of the time when nobody was listening.
    std::ignore = engine_.call({.path = "/events?since=1&filters=" + url_escape(dump(filters)),
                                .timeout = 1h,
                                .stop = stop,
                                .on_line = on_line});
    epoch_ = unknown_epoch;
  } while (sleep_for(reconnect_interval, stop));
}

void Events::record_memory_kill(const std::string& container_id) {
  const std::lock_guard lock(mutex_);
  const auto watched = was_killed_.find(container_id);
  if (watched != was_killed_.end()) watched->second = true;
}

bool Events::has_recorded_memory_kill(const std::string& container_id) {
  const std::lock_guard lock(mutex_);
  const auto watched = was_killed_.find(container_id);
  return watched != was_killed_.end() && watched->second;
}

Expected<Json> Events::latest_event(const std::string& container_id, const char* kind) {
  const Json filters{{"container", Json::array({container_id})}, {"event", Json::array({kind})}};
  Json latest;
  bool has_answered = false;
  const auto on_line = [&](std::string_view line) {
    has_answered = true;
    if (!line.empty()) latest = parse_reply(line);
  };
  const std::string path = fmt::format("/events?since=1&until={}&filters={}", timestamp_now(),
                                       url_escape(dump(filters)));
  const auto reply = engine_.call({.path = path, .timeout = 3s, .on_line = on_line});
  // An engine whose clock is behind ours sends the past events at once, and then keeps the reply
  // open. So a timeout after the reply has begun is no failure.
  if (has_answered) return latest;
  if (!reply) return failure(reply);
  return refusal("report its events", *reply);
}

Expected<bool> Events::has_event(const std::string& container_id, const char* kind) {
  const auto event = latest_event(container_id, kind);
  if (!event) return failure(event);
  return !event->is_null();
}

Expected<bool> Events::killed_for_memory(const std::string& container_id, OomCheck check) {
  if (has_recorded_memory_kill(container_id)) return true;
  // Podman has no such event.
  if (engine_.is_podman()) return false;
  if (check == OomCheck::cached && epoch_ != unknown_epoch) return false;

  auto reported = has_event(container_id, "oom");
  if (!reported || *reported || check != OomCheck::query_and_wait) return reported;

  const Deadline deadline = Clock::now() + late_report_timeout;
  while (Clock::now() < deadline) {
    if (has_recorded_memory_kill(container_id)) return true;
    std::this_thread::sleep_for(5ms);
  }
  // The sandbox may have died with its engine, which stops listening before it closes connections.
  engine_.disconnect();
  return has_event(container_id, "oom");
}

Expected<bool> Events::killed_on_request(const std::string& container_id) {
  return has_event(container_id, "kill");
}

Expected<std::optional<std::int64_t>> Events::exit_code(const std::string& container_id) {
  const auto waited = engine_.call(
      {.method = "POST", .path = "/containers/" + container_id + "/wait", .timeout = 5s});
  if (!waited) return failure(waited);
  if (succeeded(*waited)) return parse_whole(dump(member(parse_reply(waited->body), "StatusCode")));

  // The engine has already removed the container, so only its last event has the code.
  const auto death = latest_event(container_id, "die");
  if (!death) return failure(death);
  const Json& attributes = member(member(*death, "Actor"), "Attributes");
  return parse_whole(text_of(member(attributes, "exitCode")));
}

}  // namespace mayfly::docker
