#pragma once

#include <string>
#include <utility>
#include <vector>

#include "base/gate.hpp"
#include "mayfly/runner.hpp"
#include "service/admission.hpp"
#include "service/caller.hpp"
#include "service/claim.hpp"
#include "service/metrics.hpp"
#include "service/open_session.hpp"

// Tickets are the only way to a sandbox, and only Service makes them. A ticket is used by one
// thread at a time. The service and the ticket's Caller must outlive it.
namespace mayfly::service {

/// The exclusive use of a session.
struct SessionTurn {
  /// This is declared first so that the session outlives the turns that are given back to it.
  SessionHandle session{};
  Gate::Turn run{};
  Gate::Turn operation{};
};

/// What every admitted operation holds, until the ticket is destroyed.
struct Ticket {
  Admission& admission;
  Caller& caller;
  SessionTurn turn{};  ///< Empty outside a session.
  Claim slot{};
};

/// The right to run one request, which has been checked and counted.
class RunTicket {
 public:
  /// Runs the request, and then gives back the slot and the session's turn. The caller's stop token
  /// cancels the run.
  [[nodiscard]] Expected<Result> run(const OutputCallback& on_output = {}) &&;

  /// Gives the ticket back unused, because the server cannot start the run. The run is taken off
  /// the caller's rate.
  void refund() &&;

 private:
  friend class Service;
  /// The runner is null for a run in a session.
  RunTicket(Ticket ticket, Metrics& metrics, Runner* runner, Request request)
      : ticket_(std::move(ticket)),
        metrics_(metrics),
        runner_(runner),
        request_(std::move(request)) {}

  Ticket ticket_;
  Metrics& metrics_;
  Runner* runner_;
  Request request_;
};

/// The right to work on one session's files. The calls fail as those of Session do.
class FileTicket {
 public:
  /// Reserves the file's size from the key's share before it reads. That can wait in the queue, and
  /// fail as admission does.
  [[nodiscard]] Expected<std::string> read(const std::string& path);
  [[nodiscard]] Expected<void> write(const File& file);
  [[nodiscard]] Expected<std::vector<FileInfo>> list(const std::string& path, int depth);
  [[nodiscard]] Expected<void> remove(const std::string& path);
  [[nodiscard]] Expected<void> move(const std::string& from, const std::string& to);
  [[nodiscard]] Expected<void> make_folder(const std::string& path);

 private:
  friend class Service;
  explicit FileTicket(Ticket ticket) : ticket_(std::move(ticket)) {}

  [[nodiscard]] Session& session() const { return ticket_.turn.session->session_; }
  [[nodiscard]] std::int64_t size_of(const std::string& path);
  [[nodiscard]] Expected<void> reserve_reply(std::int64_t bytes);

  Ticket ticket_;
};

}  // namespace mayfly::service
