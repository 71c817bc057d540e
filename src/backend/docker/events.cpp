#include "backend/docker/events.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace mayfly::docker {
namespace {

constexpr Millis late_report = 400ms;

}  // namespace

void Events::watch(const std::string& container_id) {
  const std::lock_guard lock(mutex_);
  killed_[container_id] = false;
}

void Events::forget(const std::string& container_id) {
  const std::lock_guard lock(mutex_);
  killed_.erase(container_id);
}

void Events::follow(const std::stop_token& stop) {
  const Json filters{{"event",
                      {"oom", "tag", "untag", "delete", "pull", "load", "import", "reload",
                       "commit", "build", "loadfromarchive"}}};
  std::uint64_t changes = 0;
  const auto on_line = [&](std::string_view line) {
    const Json event = parse_reply(line);
    if (member(event, "Action") != "oom") {
      epoch_ = ++changes;
      return;
    }
    const std::lock_guard lock(mutex_);
    const auto watched = killed_.find(text_of(member(member(event, "Actor"), "ID")));
    if (watched != killed_.end()) watched->second = true;
  };
  do {
    // `since` replays what the engine still has of the time that we were not listening.
    std::ignore = engine_.call({.path = "/events?since=1&filters=" + url_escape(dump(filters)),
                                .timeout = 1h,
                                .stop = stop,
                                .on_line = on_line});
    epoch_ = 0;
  } while (sleep_for(500ms, stop));
}

bool Events::noted(const std::string& container_id) {
  const std::lock_guard lock(mutex_);
  return killed_[container_id];
}

Expected<Json> Events::latest(const std::string& container_id, const char* kind) {
  const Json filters{{"container", Json::array({container_id})}, {"event", Json::array({kind})}};
  const auto now =
      std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
  Json found;
  bool answered = false;
  const auto reply = engine_.call(
      {.path = fmt::format("/events?since=1&until={}.{:09}&filters={}", now / std::nano::den,
                           now % std::nano::den, url_escape(dump(filters))),
       .timeout = 3s,
       .on_line = [&](std::string_view line) {
         answered = true;
         if (!line.empty()) found = parse_reply(line);
       }});
  // An engine whose clock is behind ours tells the past at once, and then keeps the reply open.
  if (answered) return found;
  return reply ? refusal("report its events", *reply) : failure(reply);
}

Expected<bool> Events::killed_for_memory(const std::string& container_id, Suspicion suspicion) {
  if (noted(container_id)) return true;
  // Podman has no such event.
  if (engine_.is_podman()) return false;
  if (suspicion == Suspicion::none && epoch_ != 0) return false;
  const auto ask = [&] {
    return latest(container_id, "oom").map([](const Json& event) { return !event.is_null(); });
  };
  auto found = ask();
  if (!found || *found || suspicion != Suspicion::likely) return found;
  for (const Deadline end = Clock::now() + late_report; Clock::now() < end;) {
    if (noted(container_id)) return true;
    std::this_thread::sleep_for(5ms);
  }
  // The sandbox may have died with its engine, which stops listening before it closes connections.
  engine_.disconnect();
  return ask();
}

Expected<bool> Events::killed_on_request(const std::string& container_id) {
  return latest(container_id, "kill").map([](const Json& event) { return !event.is_null(); });
}

Expected<std::optional<std::int64_t>> Events::exit_code(const std::string& container_id) {
  const auto waited = engine_.call(
      {.method = "POST", .path = "/containers/" + container_id + "/wait", .timeout = 5s});
  if (!waited) return failure(waited);
  if (succeeded(*waited)) return parse_whole(dump(member(parse_reply(waited->body), "StatusCode")));
  return latest(container_id, "die").map([](const Json& event) {
    return parse_whole(text_of(member(member(member(event, "Actor"), "Attributes"), "exitCode")));
  });
}

}  // namespace mayfly::docker
