#include "service/watcher_ticket.hpp"

#include "runner/session_parts.hpp"
#include "service/service.hpp"

namespace mayfly::service {
namespace {

// A single call takes all that a watcher can hold. A stream lasts, so it takes little at a time.
constexpr Bytes room_for_all_events{wire::max_queued_event_bytes};
constexpr Bytes room_for_streamed_events{wire::chunk_size};

}  // namespace

Expected<std::vector<FileEvent>> WatcherTicket::take_events() {
  return held_.watchers.take_events(held_.watcher, held_.room, held_.caller.stop);
}

Expected<bool> WatcherTicket::await_events(Millis patience) {
  return held_.watchers.await_events(held_.watcher, {Clock::now() + patience, held_.caller.stop});
}

Expected<void> WatcherTicket::remove() { return held_.watchers.remove(held_.watcher); }

Expected<WatcherTicket> Service::admit_watcher_call(Caller& caller, const SessionHandle& session,
                                                    std::string watcher) {
  auto place = claim_waiting_place(caller);
  if (!place) return refuse(caller, session, place.error());
  const Cost cost{.needs_slot = false, .reply_bytes = room_for_all_events.count};
  const auto admitted = admission_.admit(caller, session->end_user(), Allowance::file_calls, cost);
  if (!admitted) return refuse(caller, session, admitted.error());
  return WatcherTicket({.caller = caller,
                        .session = session,
                        .watchers = SessionParts::of(session->session_).files.watchers(),
                        .watcher = std::move(watcher),
                        .room = room_for_all_events,
                        .place = std::move(*place)});
}

Expected<WatcherTicket> Service::admit_watch_stream(Caller& caller, const SessionHandle& session,
                                                    const WatchRequest& request) {
  auto place = claim_waiting_place(caller);
  if (!place) return refuse(caller, session, place.error());
  auto file_call = admit_file_call(caller, session);
  if (!file_call) return failure(file_call);
  const auto watcher = file_call->watch(request);
  if (!watcher) return failure(watcher);

  caller.account.hold_reply(room_for_streamed_events.count);
  SessionWatchers& watchers = SessionParts::of(session->session_).files.watchers();
  Claim removal([&watchers, id = *watcher] { std::ignore = watchers.remove(id); });
  return WatcherTicket({.caller = caller,
                        .session = session,
                        .watchers = watchers,
                        .watcher = *watcher,
                        .room = room_for_streamed_events,
                        .place = std::move(*place),
                        .removal = std::move(removal)});
}

}  // namespace mayfly::service
