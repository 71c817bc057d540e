#pragma once

#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "service/claim.hpp"
#include "service/open_session.hpp"
#include "service/quota.hpp"

namespace mayfly::service {

/// The open sessions of every protocol. A session that has ended is dropped within moments.
///
/// Thread-safe. The lock covers only the tables: sessions are asked, closed and destroyed outside
/// it, so a slow one delays no other.
class SessionRegistry {
 public:
  /// A session is closed once `has_ended` is true for its key.
  SessionRegistry(std::size_t max_per_key, std::function<bool(const Key&)> has_ended);

  /// Takes one of the key's places. Fails with "too_many_sessions".
  [[nodiscard]] Expected<Claim> claim_place(const Key& key);
  /// The claims are held until the session is dropped.
  void add(SessionHandle session, Claim place, Claim memory);

  /// Fails with "session_ended". Another key's session looks like one that never existed.
  [[nodiscard]] Expected<SessionHandle> find(const Key& key, const std::string& id);
  /// The key's live sessions, the newest first.
  [[nodiscard]] std::vector<SessionHandle> owned_by(const Key& key);
  [[nodiscard]] std::size_t size() const;

 private:
  struct Entry {
    SessionHandle session;
    Claim place;
    Claim memory;
  };
  struct Ended {
    std::string owner_id;
    std::string id;
    Error why;
  };

  [[nodiscard]] SessionHandle look_up(const std::string& id) const;
  [[nodiscard]] std::vector<SessionHandle> all() const;
  [[nodiscard]] Error why_missing(const Key& key, const std::string& id) const;
  void close_orphans();
  void drop_ended();
  void drop(const OpenSession& session);

  const std::function<bool(const Key&)> has_key_ended_;
  Quota places_;
  mutable std::mutex mutex_;
  std::map<std::string, Entry> entries_;
  std::deque<Ended> ended_;  // The latest ones, so that their owners can learn the reason.
  std::jthread reaper_;
};

}  // namespace mayfly::service
