#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "base/gate.hpp"
#include "base/time.hpp"
#include "mayfly/policy.hpp"
#include "mayfly/session.hpp"
#include "service/claim.hpp"
#include "service/key.hpp"
#include "service/runners.hpp"

namespace mayfly::service {

/// What a protocol keeps with a session, such as a token or a name. It goes when the session does.
/// The protocol guards its attachment's fields itself.
class Attachment {
 public:
  virtual ~Attachment() = default;
};

/// A session as the service holds it. Only a ticket can reach its sandbox. Thread-safe.
class OpenSession {
 public:
  OpenSession(RunnerHandle runner, Session session, Key owner, const SessionOptions& options)
      : runner_(std::move(runner)),
        session_(std::move(session)),
        owner_(std::move(owner)),
        end_user_(options.end_user),
        language_(options.language),
        restarts_(options.restart) {}

  [[nodiscard]] const std::string& id() const { return session_.id(); }
  [[nodiscard]] const Policy& policy() const { return runner_->policy(); }
  [[nodiscard]] const Key& owner() const { return owner_; }
  [[nodiscard]] bool is_owned_by(const Key& key) const { return key.id == owner_.id; }
  [[nodiscard]] const std::string& end_user() const { return end_user_; }
  /// The language as the session's options named it, which may be an alias or empty.
  [[nodiscard]] const std::string& language() const { return language_; }
  /// Whether the session was opened with SessionOptions::restart.
  [[nodiscard]] bool restarts() const { return restarts_; }
  [[nodiscard]] Deadline opened_at() const { return opened_at_; }

  /// The time at which the session is closed, unless its own limits end it sooner.
  [[nodiscard]] Deadline ends_at() const { return ends_at_; }
  void set_ends_at(Deadline time) { ends_at_ = time; }

  /// Closes the session if `ends_at` has passed, and tells whether it is still alive.
  [[nodiscard]] bool check_alive() {
    if (Clock::now() >= ends_at()) close();
    return session_.alive();
  }
  /// Why the session has ended. Call this only after `check_alive` has returned false.
  [[nodiscard]] Error why_ended() const { return session_.check({}).error(); }

  void close() { session_.close(); }
  /// Like close, with a reason for the audit log.
  void close_because(const std::string& reason);
  /// Drops a context's variables before its next run.
  void forget_context(const std::string& context) { session_.forget(context); }

  /// The protocol that opened the session calls this once.
  void attach(std::shared_ptr<Attachment> attachment) {
    const std::lock_guard lock(mutex_);
    attachment_ = std::move(attachment);
  }
  /// Null unless the session has an attachment of that type.
  template <class T>
  [[nodiscard]] std::shared_ptr<T> attachment() const {
    const std::lock_guard lock(mutex_);
    return std::dynamic_pointer_cast<T>(attachment_);
  }

 private:
  friend class Service;
  friend class RunTicket;
  friend class FileTicket;
  friend class ProcessTicket;

  const RunnerHandle runner_;  // This keeps the runner alive, whose end would end the session.
  Session session_;
  const Key owner_;
  const std::string end_user_;
  const std::string language_;
  const bool restarts_;
  const Deadline opened_at_ = Clock::now();
  std::atomic<Deadline> ends_at_ = Deadline::max();
  /// A run holds this from its arrival, so that a second run can tell that the session is busy.
  Gate one_run_{1};
  /// A run or a file call holds this before it joins the queue. A session therefore has at most one
  /// place in the queue, and a call that waits behind a run holds no slot and no reply bytes.
  Gate one_operation_{1};
  /// A process's start holds this before it joins the queue, so that starts take one slot at most.
  Gate one_start_{1};
  mutable std::mutex mutex_;
  std::shared_ptr<Attachment> attachment_;
  /// The memory for its processes' output. It is set aside when the first one starts.
  std::optional<Claim> process_room_;
};

using SessionHandle = std::shared_ptr<OpenSession>;

}  // namespace mayfly::service
