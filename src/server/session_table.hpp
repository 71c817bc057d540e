#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "base/gate.hpp"
#include "base/time.hpp"
#include "mayfly/policy.hpp"
#include "mayfly/session.hpp"

namespace mayfly::server {

/// A session as the server holds it.
struct OpenSession {
  OpenSession(Session opened, const Policy& its_policy, std::string key_hash, std::string user)
      : session(std::move(opened)),
        policy(its_policy),
        owner(std::move(key_hash)),
        end_user(std::move(user)) {}

  Session session;
  const Policy& policy;
  const std::string owner;  ///< The key's hash, so that a new key of the same name is a stranger.
  const std::string end_user;
  Gate turn{1};  ///< Taken before the queue, so that a session has one place in it at most.
  std::atomic<Deadline> ends_at = Deadline::max();
};

/// The server's sessions. One that has ended is dropped within moments. Thread-safe.
class SessionTable {
 public:
  /// What a session holds for as long as it is in the table.
  using Claim = std::shared_ptr<void>;

  explicit SessionTable(std::size_t max_per_owner) : max_per_owner_(max_per_owner) {}

  /// One of the owner's places. Fails with "too_many_sessions".
  [[nodiscard]] Expected<Claim> claim_place(const std::string& owner);
  void add(std::shared_ptr<OpenSession> open, std::vector<Claim> claims);
  /// Another owner's session gives the same "session_ended" as one that never was.
  [[nodiscard]] Expected<std::shared_ptr<OpenSession>> find(const std::string& owner,
                                                            const std::string& id);
  void drop_ended();
  [[nodiscard]] std::size_t size() const;

 private:
  struct Entry {
    std::shared_ptr<OpenSession> open;
    std::vector<Claim> claims;
  };

  const std::size_t max_per_owner_;
  mutable std::mutex mutex_;
  std::mutex places_mutex_;
  std::map<std::string, std::size_t> places_;
  std::map<std::string, Entry> entries_;
  struct Ended {
    std::string owner;
    std::string id;
    Error why;
  };
  std::deque<Ended> ended_;  // the latest, so that their owners can learn the reason
  std::jthread reaper_{[this](const std::stop_token& stop) {
    while (sleep_for(250ms, stop)) drop_ended();
  }};
};

}  // namespace mayfly::server
