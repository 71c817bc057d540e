#include "container/events.hpp"

#include <algorithm>
#include <utility>

namespace mayfly::container {
namespace {

constexpr std::size_t max_events_per_user = 256;

}  // namespace

void Events::publish(uid_t owner, Event event) {
  const std::lock_guard lock(mutex_);
  event.time = WallClock::now();
  event.number = ++last_number_;
  std::deque<Event>& events = events_[owner];
  events.push_back(std::move(event));
  if (events.size() > max_events_per_user) events.pop_front();
  changed_.notify_all();
}

std::uint64_t Events::last_number() const {
  const std::lock_guard lock(mutex_);
  return last_number_;
}

std::optional<Event> Events::next(uid_t owner, std::uint64_t after, WallTime until,
                                  const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const std::deque<Event>& events = events_[owner];
  const auto has_event = [&] { return !events.empty() && events.back().number > after; };
  changed_.wait_until(lock, stop, until, [&] { return is_closed_ || has_event(); });
  if (!has_event()) return std::nullopt;
  const Event& event = *std::ranges::upper_bound(events, after, {}, &Event::number);
  if (event.time > until) return std::nullopt;
  return event;
}

void Events::close() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  changed_.notify_all();
}

}  // namespace mayfly::container
