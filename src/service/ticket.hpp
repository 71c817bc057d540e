#pragma once

#include <functional>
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
#include "wire/messages.hpp"

// Tickets are the only way to a sandbox, and only Service makes them. A ticket is used by one
// thread at a time. The service and the ticket's Caller must outlive it.
namespace mayfly {
class Series;
struct FileDetails;
struct WatchRequest;
}  // namespace mayfly

namespace mayfly::service {

/// The exclusive use of a session.
struct SessionTurn {
  /// This is declared first so that the session outlives the turns that are given back to it.
  SessionHandle session{};
  Gate::Turn run{};
  Gate::Turn operation{};
  Gate::Turn process_start{};  ///< Only a pause holds this too.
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
  /// The runner is null for a run in a session. With a series, the run shares that one's sandbox.
  RunTicket(Ticket ticket, Metrics& metrics, RunnerHandle runner, Request request,
            Series* series = nullptr)
      : ticket_(std::move(ticket)),
        metrics_(metrics),
        runner_(std::move(runner)),
        request_(std::move(request)),
        series_(series) {}

  Ticket ticket_;
  Metrics& metrics_;
  RunnerHandle runner_;
  Request request_;
  Series* series_;
};

/// The right to grade one solution, which has been checked and counted as one run.
class GradeTicket {
 public:
  /// Gets the result of each run, a failed compile step too, and says whether it passes.
  using Judge = std::function<bool(const Case&, const Result&)>;

  /// Grades the solution, and then gives back the slot. Whenever it has held the slot for as long
  /// as one run may, it lets those who wait go first. A `judge` replaces the request's comparison.
  [[nodiscard]] Expected<Grade> grade(const Judge& judge = {}) &&;

 private:
  friend class Service;
  GradeTicket(Ticket ticket, Metrics& metrics, RunnerHandle runner, GradeRequest request, Cost cost)
      : ticket_(std::move(ticket)),
        metrics_(metrics),
        runner_(std::move(runner)),
        request_(std::move(request)),
        cost_(cost) {}

  [[nodiscard]] Expected<void> wait_for_next_turn();

  Ticket ticket_;
  Metrics& metrics_;
  RunnerHandle runner_;
  GradeRequest request_;
  Cost cost_;
};

/// The right to work on one session's files. The calls fail as those of Session do.
class FileTicket {
 public:
  /// Reserves the file's size from the key's share before it reads. That can wait in the queue, and
  /// fail as admission does.
  [[nodiscard]] Expected<std::string> read(const std::string& path);
  [[nodiscard]] Expected<void> write(const File& file, const wire::Texts& metadata = {});
  [[nodiscard]] Expected<std::vector<FileInfo>> list(const std::string& path, int depth);
  /// See Sandbox::describe.
  [[nodiscard]] Expected<std::vector<FileDetails>> describe(const std::string& path, int depth);
  /// Starts a watcher, and returns its id. It lasts until it is removed, or the session ends.
  [[nodiscard]] Expected<std::string> watch(const WatchRequest& request);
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
