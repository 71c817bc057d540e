#pragma once

#include <string_view>
#include <vector>

#include "service/caller.hpp"
#include "service/claim.hpp"
#include "service/open_session.hpp"

namespace mayfly::service {

class Service;

/// What a call about a session's processes is going to do. That decides what it holds.
enum class ProcessCall {
  acting,      ///< It returns at once, with nothing.
  describing,  ///< It returns at once, with one process.
  listing,     ///< It returns at once, with all of them.
  waiting,     ///< It waits for output, or for room in a process's stdin.
};

/// The right to work on one session's processes. It holds neither a slot nor the session's turn.
/// The calls fail as those of Session do, and the caller's stop token ends their waits.
///
/// One thread uses it at a time. The service and the Caller must outlive it.
class ProcessTicket {
 public:
  [[nodiscard]] Expected<std::vector<ProcessInfo>> list() { return session().list_processes(); }
  [[nodiscard]] Expected<ProcessInfo> get(int id) { return session().get_process(id); }
  /// A process need never end. So while the service drains, this fails with "shutting_down" once
  /// the call has lasted as long as a run may.
  [[nodiscard]] Expected<ProcessOutput> read(int id, std::int64_t offset, Millis patience);
  [[nodiscard]] Expected<void> write(int id, std::string_view bytes) {
    return session().write_stdin(id, bytes, caller_.stop);
  }
  [[nodiscard]] Expected<void> close_stdin(int id) { return session().close_stdin(id); }
  [[nodiscard]] Expected<void> resize(int id, const Terminal& size) {
    return session().resize_terminal(id, size);
  }
  /// After SIGKILL, this waits the moment that the process takes to end.
  [[nodiscard]] Expected<void> signal(int id, int number);

 private:
  friend class Service;
  ProcessTicket(const Service& service, Caller& caller, SessionHandle session, Claim waiting_place)
      : service_(service),
        caller_(caller),
        session_(std::move(session)),
        waiting_place_(std::move(waiting_place)) {}

  [[nodiscard]] Session& session() const { return session_->session_; }

  const Service& service_;
  Caller& caller_;
  SessionHandle session_;
  Claim waiting_place_;
  Deadline admitted_at_ = Clock::now();
};

}  // namespace mayfly::service
