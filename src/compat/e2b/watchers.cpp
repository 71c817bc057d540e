#include "compat/e2b/watchers.hpp"

#include <memory>
#include <optional>
#include <utility>

#include "compat/e2b/connect.hpp"
#include "compat/e2b/file_json.hpp"
#include "compat/reader.hpp"
#include "http/body.hpp"

namespace mayfly::compat::e2b {
namespace {

using service::WatcherTicket;

// The frames of the call WatchDir. It ends only with an error, or when the client hangs up.
class WatchStream {
 public:
  WatchStream(Service& service, WatcherTicket ticket, std::stop_token hung_up)
      : service_(service), ticket_(std::move(ticket)), hung_up_(std::move(hung_up)) {}

  std::optional<std::string> next_piece() {
    if (!std::exchange(has_started_, true)) return connect::frame({{"start", Json::object()}});
    if (!ticket_) return std::nullopt;
    auto frames = next_frames();
    if (frames) return std::move(*frames);
    ticket_.reset();
    return connect::error_frame(frames.error());
  }

 private:
  static constexpr Millis keepalive_interval = 15s;
  // A server that is shutting down must not wait longer than this for a watcher.
  static constexpr Millis shutdown_check_interval = 1s;
  // After fewer events than this, the next ones may gather, or each write would cost a round trip.
  static constexpr std::size_t few_events = 50;
  static constexpr Millis gathering_time = 10ms;

  Expected<std::string> next_frames() {
    if (should_gather_) sleep_for(gathering_time, hung_up_);
    const Deadline keepalive_due = Clock::now() + keepalive_interval;
    while (Clock::now() < keepalive_due) {
      if (const auto accepting = service_.check_accepting(); !accepting) return failure(accepting);
      const auto has_events = ticket_->await_events(shutdown_check_interval);
      if (!has_events) return failure(has_events);
      if (*has_events) return take_event_frames();
    }
    return connect::frame({{"keepalive", Json::object()}});
  }

  Expected<std::string> take_event_frames() {
    const auto events = ticket_->take_events();
    if (!events) return failure(events);
    should_gather_ = events->size() < few_events;
    std::string frames;
    for (const FileEvent& event : *events)
      frames += connect::frame({{"filesystem", file_event_json(event)}});
    return frames;
  }

  Service& service_;
  std::optional<WatcherTicket> ticket_;  // until the stream has ended
  const std::stop_token hung_up_;
  bool has_started_ = false;
  bool should_gather_ = false;
};

// No sandbox has a network mount, so `allowNetworkMounts` changes nothing.
Expected<WatchRequest> read_watch_request(const Expected<Json>& message) {
  if (!message) return failure(message);
  if (!message->is_object()) return fail("invalid_request", "the message is not an object", "");
  Reader reader(*message);
  WatchRequest request{.path = absolute_path(reader.text("path")),
                       .is_recursive = reader.flag("recursive").value_or(false),
                       .describes_entries = reader.flag("includeEntry").value_or(false)};
  if (const auto read = reader.outcome(); !read) return failure(read);
  return request;
}

Expected<Response> watch_dir(Service& service, Exchange& exchange, const Sandbox& sandbox) {
  const auto request = read_watch_request(connect::read_message(http::take_body(exchange)));
  if (!request) return failure(request);
  auto ticket = service.admit_watch_stream(*exchange.caller, sandbox.session, *request);
  if (!ticket) return failure(ticket);
  const auto stream = std::make_shared<WatchStream>(service, std::move(*ticket), exchange.hung_up);
  return http::streamed_reply(connect::stream_type, [stream] { return stream->next_piece(); });
}

Expected<Response> create_watcher(Service& service, Exchange& exchange, const Sandbox& sandbox) {
  const auto request = read_watch_request(take_object(exchange));
  if (!request) return failure(request);
  auto ticket = service.admit_file_call(*exchange.caller, sandbox.session);
  if (!ticket) return failure(ticket);
  const auto id = ticket->watch(*request);
  if (!id) return failure(id);
  return json_reply({{"watcherId", *id}});
}

Expected<WatcherTicket> admit_named_watcher(Service& service, Exchange& exchange,
                                            const Sandbox& sandbox) {
  const auto body = take_object(exchange);
  if (!body) return failure(body);
  Reader reader(*body);
  std::string id = reader.required_text("watcherId");
  if (const auto read = reader.outcome(); !read) return failure(read);
  return service.admit_watcher_call(*exchange.caller, sandbox.session, std::move(id));
}

Expected<Response> get_watcher_events(Service& service, Exchange& exchange,
                                      const Sandbox& sandbox) {
  auto ticket = admit_named_watcher(service, exchange, sandbox);
  if (!ticket) return failure(ticket);
  const auto events = ticket->take_events();
  if (!events) return failure(events);
  Json all = Json::array();
  for (const FileEvent& event : *events) all.push_back(file_event_json(event));
  return json_reply({{"events", std::move(all)}});
}

Expected<Response> remove_watcher(Service& service, Exchange& exchange, const Sandbox& sandbox) {
  auto ticket = admit_named_watcher(service, exchange, sandbox);
  if (!ticket) return failure(ticket);
  if (const auto removed = ticket->remove(); !removed) return failure(removed);
  return json_reply(Json::object());
}

}  // namespace

std::vector<SandboxRoute> watcher_routes() {
  return {{"POST", "/filesystem.Filesystem/WatchDir", watch_dir},
          {"POST", "/filesystem.Filesystem/CreateWatcher", create_watcher},
          {"POST", "/filesystem.Filesystem/GetWatcherEvents", get_watcher_events},
          {"POST", "/filesystem.Filesystem/RemoveWatcher", remove_watcher}};
}

}  // namespace mayfly::compat::e2b
