#include "service/session_registry.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "base/fail.hpp"

namespace mayfly::service {
namespace {

constexpr std::size_t max_remembered = 1000;
constexpr Millis reap_interval = 250ms;

}  // namespace

SessionRegistry::SessionRegistry(std::size_t max_per_key, std::function<bool(const Key&)> has_ended)
    : has_key_ended_(std::move(has_ended)),
      places_(max_per_key),
      reaper_([this](const std::stop_token& stop) {
        while (sleep_for(reap_interval, stop)) {
          close_orphans();
          drop_ended();
        }
      }) {}

Expected<Claim> SessionRegistry::claim_place(const Key& key) {
  // A session that was closed a moment ago must not hold its place or its memory.
  drop_ended();
  auto place = places_.try_claim(key.id);
  if (place) return std::move(*place);
  return fail_retryable("too_many_sessions",
                        fmt::format("this key has its {} sessions", places_.per_owner()),
                        "Delete one, or raise --max-sessions.");
}

void SessionRegistry::add(SessionHandle session, Claim place, Claim memory) {
  const std::string id = session->id();
  Entry entry{std::move(session), std::move(place), std::move(memory)};
  const std::lock_guard lock(mutex_);
  entries_.emplace(id, std::move(entry));
}

Expected<SessionHandle> SessionRegistry::find(const Key& key, const std::string& id) {
  SessionHandle session = look_up(id);
  if (!session || !session->is_owned_by(key)) return Failure(why_missing(key, id));
  if (!session->check_alive()) return Failure(session->why_ended());
  return session;
}

std::vector<SessionHandle> SessionRegistry::owned_by(const Key& key) {
  std::vector<SessionHandle> owned;
  for (const SessionHandle& session : all()) {
    if (session->is_owned_by(key) && session->check_alive()) owned.push_back(session);
  }
  std::ranges::sort(owned, std::greater(), &OpenSession::opened_at);
  return owned;
}

std::size_t SessionRegistry::size() const {
  const std::lock_guard lock(mutex_);
  return entries_.size();
}

SessionHandle SessionRegistry::look_up(const std::string& id) const {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(id);
  return found == entries_.end() ? nullptr : found->second.session;
}

std::vector<SessionHandle> SessionRegistry::all() const {
  std::vector<SessionHandle> sessions;
  const std::lock_guard lock(mutex_);
  for (const auto& [id, entry] : entries_) sessions.push_back(entry.session);
  return sessions;
}

Error SessionRegistry::why_missing(const Key& key, const std::string& id) const {
  const std::lock_guard lock(mutex_);
  for (const Ended& ended : ended_) {
    if (ended.id == id && ended.owner_id == key.id) return ended.why;
  }
  return {"session_ended", "there is no such session: it has ended, or is another key's",
          "Open a new session."};
}

void SessionRegistry::close_orphans() {
  // Each question may read the key file, so it is asked once for each key.
  std::map<std::string, bool> ended_keys;
  for (const SessionHandle& session : all()) {
    const Key& owner = session->owner();
    if (!ended_keys.contains(owner.id)) ended_keys[owner.id] = has_key_ended_(owner);
    if (ended_keys[owner.id]) session->close_because(key_has_ended);
  }
}

void SessionRegistry::drop_ended() {
  for (const SessionHandle& session : all()) {
    if (!session->check_alive()) drop(*session);
  }
}

// The caller holds a handle, so erasing the entry gives back its claims and destroys no session.
void SessionRegistry::drop(const OpenSession& session) {
  Ended ended{session.owner().id, session.id(), session.why_ended()};
  const std::lock_guard lock(mutex_);
  const bool was_listed = entries_.erase(session.id()) > 0;
  if (!was_listed) return;
  ended_.push_back(std::move(ended));
  if (ended_.size() > max_remembered) ended_.pop_front();
}

}  // namespace mayfly::service
