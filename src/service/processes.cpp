// How the calls about a session's processes are admitted.

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "policy/spec.hpp"
#include "runner/process_checks.hpp"
#include "runner/session_parts.hpp"
#include "service/service.hpp"

namespace mayfly::service {
namespace {

// This holds a piece of output, or the description of a process with the largest command.
constexpr std::int64_t process_call_reply = 512 * kib;
constexpr Millis drain_check_interval = 500ms;

Bytes process_room_of(const OpenSession& session) {
  return room_for_processes(spec_of(session.policy()).limits);
}

std::int64_t reply_size_of(ProcessCall call, const OpenSession& session) {
  if (call == ProcessCall::acting) return 0;
  return call == ProcessCall::listing ? process_room_of(session).count : process_call_reply;
}

}  // namespace

Expected<ProcessOutput> ProcessTicket::read(int id, std::int64_t offset, Millis patience) {
  while (true) {
    // A reader that comes during a shutdown gets no new time, or readers could delay it for ever.
    const Deadline start = std::min(admitted_at_, service_.stopped_accepting_at());
    if (Clock::now() >= start + session_->policy().timeout()) {
      if (const auto accepting = service_.check_accepting(); !accepting) return failure(accepting);
    }
    const Millis wait = std::min(patience, drain_check_interval);
    auto output = session().read_output(id, offset, wait, caller_.stop);
    patience -= wait;
    if (!output || !output->bytes.empty() || output->ended || patience <= 0ms) return output;
  }
}

Expected<void> ProcessTicket::signal(int id, int number) {
  auto sent = session().signal_process(id, number);
  if (!sent || number != SIGKILL) return sent;
  const auto ended = session().wait_for_process(id, {}, caller_.stop);
  if (!ended) return failure(ended);
  return {};
}

Expected<ProcessInfo> Service::start_process(Caller& caller, const SessionHandle& session,
                                             const ProcessRequest& request) {
  const auto checked = SessionParts::of(session->session_).processes.check(request);
  if (!checked) return refuse(caller, session, checked.error());
  const auto reserved = reserve_process_room(*session);
  if (!reserved) return refuse(caller, session, reserved.error());
  const auto turn = wait_at(session->one_start_, caller);
  if (!turn) return refuse(caller, session, turn.error());
  // The slot is held only for the start. A process that waits for input must not keep runs out.
  const auto slot = admission_.admit(caller, session->end_user(), Allowance::runs, Cost{});
  if (!slot) return refuse(caller, session, slot.error());

  caller.failure_recorded = true;
  auto started = session->session_.start_process(request, caller.stop);
  const Metrics::Source source{session->policy().name(), caller.key.name};
  if (started) {
    metrics_.count_process(source, SessionParts::of(session->session_).sandbox.runtime());
  } else {
    metrics_.count_error(source, started.error().code);
  }
  return started;
}

Expected<void> Service::reserve_process_room(OpenSession& session) {
  const std::lock_guard lock(session.mutex_);
  if (session.process_room_) return {};
  const Bytes room = process_room_of(session);
  session.process_room_ = admission_.queue().reserve_memory(room.count, runners_.largest_memory());
  if (session.process_room_) return {};
  return fail_retryable(
      "overloaded",
      fmt::format("the server has no {} left for the output of this session's processes",
                  format_size(room)),
      "Delete a session, or raise --max-memory.");
}

Expected<ProcessTicket> Service::admit_process_call(Caller& caller, const SessionHandle& session,
                                                    ProcessCall call) {
  Expected<Claim> place;
  if (call == ProcessCall::waiting) place = claim_waiting_place(caller);
  if (!place) return refuse(caller, session, place.error());
  const Cost cost{.needs_slot = false, .reply_bytes = reply_size_of(call, *session)};
  const auto admitted = admission_.admit(caller, session->end_user(), Allowance::file_calls, cost);
  if (!admitted) return refuse(caller, session, admitted.error());
  return ProcessTicket(*this, caller, session, std::move(*place));
}

}  // namespace mayfly::service
