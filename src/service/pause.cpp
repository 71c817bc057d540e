// The part of Service that pauses and resumes sessions.

#include <fmt/core.h>

#include <utility>

#include "runner/runner_parts.hpp"
#include "runner/scratch_copy.hpp"
#include "runner/session_parts.hpp"
#include "service/service.hpp"

namespace mayfly::service {

struct PausedSession {
  std::string session_id;
  std::string policy;
  ScratchCopy files;
  Claim room;
};

namespace {

Json pause_record(const OpenSession& session, const ScratchCopy& files, const std::string& reason) {
  return {{"event", "session_pause"},
          {"session", session.id()},
          {"caller", session.owner().name},
          {"reason", reason},
          {"entries", files.entries()},
          {"bytes", files.size().count},
          {"pipes_and_sockets", files.pipes_and_sockets()}};
}

Expected<void> record_under(const RunnerHandle& runner, Json record) {
  return RunnerParts::of(*runner).pipeline.record(std::move(record));
}

Expected<void> put_files_back(const PausedSession& paused, Session& session,
                              const std::stop_token& stop) {
  const auto turn = SessionParts::of(session).sandbox.take_turn(stop);
  if (!turn) return failure(turn);
  auto restored = paused.files.restore((*turn)->live().sandbox(), (*turn)->stop());
  if (restored || stop.stop_requested()) return restored;
  return fail_retryable("resume_failed",
                        "the paused files could not be put back: " + restored.error().message,
                        "They are still kept, so try again.");
}

}  // namespace

Expected<Ticket> Service::admit_pause(Caller& caller, const SessionHandle& session,
                                      PauseCause cause) {
  if (const auto room = pause_space_.room_for(caller.key); !room) return failure(room);
  const Millis max_wait = pause_limits().max_wait;
  Gate::Turn operation = session->one_operation_.enter_until(Clock::now() + max_wait, caller.stop);
  if (caller.stop.stop_requested()) return cancelled();
  if (!operation) {
    return fail_retryable(
        "pause_refused",
        fmt::format("the sandbox has a run that did not end within {}", format_duration(max_wait)),
        "Pause it when the run has ended.");
  }
  // A frozen sandbox would refuse a process's start in a way that costs the sandbox.
  auto process_start = wait_at(session->one_start_, caller);
  if (!process_start) return failure(process_start);
  const std::string& end_user = session->end_user();
  auto slot = cause == PauseCause::request
                  ? admission_.admit(caller, end_user, Allowance::file_calls, Cost{})
                  : admission_.queue().enter(queue_entry(caller, end_user, Cost{}), caller.stop);
  if (!slot) return failure(slot);
  SessionTurn turn{.session = session,
                   .operation = std::move(operation),
                   .process_start = std::move(*process_start)};
  return Ticket{admission_, caller, std::move(turn), std::move(*slot)};
}

Expected<PausedHandle> Service::pause_session(Ticket ticket, PauseCause cause,
                                              Bytes settings_size) {
  OpenSession& session = *ticket.turn.session;
  SessionSandbox& owner = SessionParts::of(session.session_).sandbox;
  const auto turn = owner.take_turn(ticket.caller.stop);
  if (!turn) return failure(turn);
  Sandbox& sandbox = (*turn)->live().sandbox();

  const auto copy_files = [&]() -> Expected<PausedHandle> {
    const auto room = pause_space_.room_for(session.owner());
    if (!room) return failure(room);
    if (const auto frozen = sandbox.freeze((*turn)->stop()); !frozen) return failure(frozen);
    auto files = ScratchCopy::take(sandbox, *room, (*turn)->stop());
    if (!files) return failure(files);
    auto claim = pause_space_.claim(session.owner(), {files->size().count + settings_size.count});
    if (!claim) return failure(claim);
    const std::string& policy = session.policy().name();
    const char* reason = cause == PauseCause::request ? "request" : "timeout";
    const auto logged = record_under(runner_of(policy), pause_record(session, *files, reason));
    if (!logged) return failure(logged);
    return std::make_shared<const PausedSession>(
        PausedSession{session.id(), policy, std::move(*files), std::move(*claim)});
  };
  auto paused = copy_files();
  if (paused) {
    owner.end("it was paused");
    return paused;
  }
  // The processes must go on even if the caller has hung up.
  std::ignore = sandbox.thaw(owner.end_token());
  if (owner.has_ended()) return Failure(owner.ended_error());
  return paused;
}

Expected<SessionHandle> Service::resume_session(Caller& caller, const PausedSession& paused,
                                                const SessionOptions& options) {
  if (const auto accepting = check_accepting(); !accepting) return failure(accepting);
  auto session = open_session(caller, paused.policy, options);
  if (!session) return session;

  const auto restore = [&]() -> Expected<void> {
    const auto slot =
        admission_.queue().enter(queue_entry(caller, options.end_user, Cost{}), caller.stop);
    if (!slot) return failure(slot);
    auto restored = put_files_back(paused, (*session)->session_, caller.stop);
    if (!restored) return restored;
    return record_under(runner_of(paused.policy), {{"event", "session_resume"},
                                                   {"session", (*session)->id()},
                                                   {"caller", caller.key.name},
                                                   {"paused_session", paused.session_id}});
  };
  const auto restored = restore();
  if (restored) return session;
  (*session)->close_because("it could not be resumed");
  return failure(restored);
}

void Service::record_discard(const PausedSession& paused, const std::string& reason) {
  std::ignore = record_under(
      runner_of(paused.policy),
      {{"event", "session_discard"}, {"session", paused.session_id}, {"reason", reason}});
}

void Service::record_usage(OpenSession& session, std::shared_ptr<UsageHistory> history) {
  SessionParts::of(session.session_).sandbox.usage().record_in(std::move(history));
}

}  // namespace mayfly::service
