#include "sandbox/folder_watcher.hpp"

#include "base/fail.hpp"
#include "sandbox/errors.hpp"
#include "sandbox/file_request.hpp"

namespace mayfly {

Expected<std::unique_ptr<FolderWatcher>> FolderWatcher::start(const std::weak_ptr<Sandbox>& sandbox,
                                                              const WatchRequest& request,
                                                              const std::stop_token& stop) {
  const std::shared_ptr<Sandbox> live = sandbox.lock();
  if (!live) return sandbox_lost();
  const wire::Access access{.kind = wire::Access::watch,
                            .path = request.path,
                            .is_recursive = request.is_recursive,
                            .describes_entries = request.describes_entries};
  const auto reply = request_files(live->channel_, access, {}, stop);
  if (!reply) return failure(reply);
  return std::make_unique<FolderWatcher>(sandbox, request.path, reply->id);
}

FolderWatcher::~FolderWatcher() {
  const std::shared_ptr<Sandbox> live = sandbox_.lock();
  if (!live) return;
  const Channel::Lock lock = live->channel_.lock();
  live->channel_.cancel(id_);
}

Expected<std::vector<FileEvent>> FolderWatcher::take_events(Bytes limit,
                                                            const std::stop_token& stop) const {
  const std::shared_ptr<Sandbox> live = sandbox_.lock();
  if (!live) return sandbox_lost();
  const wire::Access access{
      .kind = wire::Access::get_events, .path = path_, .limit = limit.count, .watcher = id_};
  auto reply = request_files(live->channel_, access, {}, stop);
  if (!reply) return failure(reply);
  return std::move(reply->events);
}

Expected<bool> FolderWatcher::await_events(const WaitLimits& limits) const {
  const std::shared_ptr<Sandbox> live = sandbox_.lock();
  if (!live) return sandbox_lost();
  Channel& channel = live->channel_;
  Channel::Lock lock = channel.lock();
  bool is_answered = false;
  const wire::Id request = channel.open([&](const wire::Frame& frame) {
    is_answered = true;
    return frame.type == wire::Type::done;
  });
  const wire::Access access{.kind = wire::Access::await_events, .watcher = id_};
  channel.send(wire::Type::access, request, wire::encode(access));
  const WaitEnd end = channel.wait(
      lock, [&] { return is_answered; }, limits);
  if (is_answered) {
    channel.close(request);
  } else {
    channel.cancel(request);
  }
  if (end == WaitEnd::stopped) return cancelled();
  if (end == WaitEnd::lost) return sandbox_lost();
  return is_answered;
}

}  // namespace mayfly
