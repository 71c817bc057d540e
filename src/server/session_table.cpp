#include "server/session_table.hpp"

#include <fmt/core.h>

#include "base/fail.hpp"

namespace mayfly::server {
namespace {

constexpr std::size_t max_remembered = 1000;

bool has_ended(OpenSession& open) {
  if (Clock::now() >= open.ends_at.load()) open.session.close();
  return !open.session.alive();
}

}  // namespace

Expected<SessionTable::Claim> SessionTable::claim_place(const std::string& owner) {
  drop_ended();
  const std::lock_guard lock(places_mutex_);
  if (places_[owner] >= max_per_owner_) {
    return fail_for_now("too_many_sessions",
                        fmt::format("this key has its {} sessions", max_per_owner_),
                        "Delete one, or raise --max-sessions.");
  }
  ++places_[owner];
  return Claim(this, [this, owner](void* /*table*/) {
    const std::lock_guard leaving(places_mutex_);
    if (--places_[owner] == 0) places_.erase(owner);
  });
}

void SessionTable::add(std::shared_ptr<OpenSession> open, std::vector<Claim> claims) {
  const std::string id = open->session.id();
  const std::lock_guard lock(mutex_);
  entries_[id] = {std::move(open), std::move(claims)};
}

Expected<std::shared_ptr<OpenSession>> SessionTable::find(const std::string& owner,
                                                          const std::string& id) {
  const std::lock_guard lock(mutex_);
  if (const auto found = entries_.find(id);
      found != entries_.end() && found->second.open->owner == owner) {
    const std::shared_ptr<OpenSession>& open = found->second.open;
    if (has_ended(*open)) return failure(open->session.check({}));
    return open;
  }
  for (const Ended& ended : ended_) {
    if (ended.id == id && ended.owner == owner) return Failure(ended.why);
  }
  return fail("session_ended", "there is no such session: it has ended, or is another key's",
              "Open a new session.");
}

void SessionTable::drop_ended() {
  const std::lock_guard lock(mutex_);
  std::erase_if(entries_, [&](const auto& entry) {
    OpenSession& open = *entry.second.open;
    if (!has_ended(open)) return false;
    ended_.push_back({open.owner, entry.first, open.session.check({}).error()});
    if (ended_.size() > max_remembered) ended_.pop_front();
    return true;
  });
}

std::size_t SessionTable::size() const {
  const std::lock_guard lock(mutex_);
  return entries_.size();
}

}  // namespace mayfly::server
