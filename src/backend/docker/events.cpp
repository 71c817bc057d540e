#include "backend/docker/events.hpp"

#include <fmt/core.h>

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

Expected<bool> Events::ask(const std::string& container_id) {
  const Json filters{{"container", Json::array({container_id})}, {"event", Json::array({"oom"})}};
  const auto now =
      std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
  bool found = false;
  bool answered = false;
  const auto reply = engine_.call(
      {.path = fmt::format("/events?since=1&until={}.{:09}&filters={}", now / std::nano::den,
                           now % std::nano::den, url_escape(dump(filters))),
       .timeout = 3s,
       .on_line = [&](std::string_view line) {
         answered = true;
         found = found || !line.empty();
       }});
  // An engine whose clock is behind ours tells the past at once, and then keeps the reply open.
  if (answered) return found;
  return reply ? refusal("report its events", *reply) : failure(reply);
}

Expected<bool> Events::killed_for_memory(const std::string& container_id, Suspicion suspicion) {
  if (noted(container_id)) return true;
  // Podman has no such event. The sandbox may have ended with the engine, though.
  if (engine_.is_podman()) {
    if (suspicion != Suspicion::likely) return false;
    return engine_.call({.path = "/_ping"}).map([](auto&& /*pong*/) { return false; });
  }
  if (suspicion == Suspicion::none && epoch_ != 0) return false;
  auto found = ask(container_id);
  if (!found || *found || suspicion != Suspicion::likely) return found;
  for (const Deadline end = Clock::now() + late_report; Clock::now() < end;) {
    if (noted(container_id)) return true;
    std::this_thread::sleep_for(5ms);
  }
  // The sandbox may have died with its engine, which stops listening before it closes connections.
  engine_.disconnect();
  return ask(container_id);
}

}  // namespace mayfly::docker
