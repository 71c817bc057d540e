#include "supervisor/watchers.hpp"

#include <sys/inotify.h>
#include <sys/stat.h>

#include <cerrno>
#include <tuple>

#include "supervisor/files.hpp"

namespace mayfly::supervisor {
namespace {

// Events gather this long after a read. Waking for each one is expensive under gVisor.
constexpr std::chrono::milliseconds event_gathering_time{5};

// E2B creates or truncates the file, sets its owner, writes it, and then sets its metadata.
Watcher::Kinds kinds_for_upload(const wire::FileHeader& header) {
  struct stat status {};
  const bool replaces_file = lstat(header.path.c_str(), &status) == 0;
  Watcher::Kinds kinds;
  if (!replaces_file) kinds.push_back(wire::FileEvent::created);
  kinds.push_back(wire::FileEvent::attributes_changed);
  if (replaces_file || header.size > 0) kinds.push_back(wire::FileEvent::written);
  if (!header.metadata.empty()) kinds.push_back(wire::FileEvent::attributes_changed);
  return kinds;
}

}  // namespace

bool Watchers::handles(const wire::Access& access) {
  return access.kind == wire::Access::watch || access.kind == wire::Access::get_events ||
         access.kind == wire::Access::await_events;
}

std::optional<wire::Fault> Watchers::serve(wire::Id id, const wire::Access& access) {
  // An answer has all that happened before the request, and a new watcher has none of it.
  read_events();
  if (access.kind == wire::Access::watch) return start(id, access);
  if (access.kind == wire::Access::await_events) {
    waiting_[id] = static_cast<wire::Id>(access.watcher);
    answer_waiting_requests();
    return std::nullopt;
  }
  const auto found = watchers_.find(static_cast<wire::Id>(access.watcher));
  if (found == watchers_.end()) return wire::Fault{.name = access.path, .error = ESRCH};
  Watcher& watcher = found->second;
  if (watcher.fault()) return watcher.fault();
  watcher.events().send({link_, id}, access.limit);
  send_done(id);
  return std::nullopt;
}

// A watcher that fails here is removed when the supervisor reports its fault.
std::optional<wire::Fault> Watchers::start(wire::Id id, const wire::Access& access) {
  const Watcher& watcher = watchers_.try_emplace(id, inotify_, access).first->second;
  if (!watcher.fault()) send_done(id);
  return watcher.fault();
}

void Watchers::forget(wire::Id id) {
  waiting_.erase(id);
  if (watchers_.erase(id) == 0) return;
  inotify_.close_if_unused();
  answer_waiting_requests();
}

void Watchers::add_to(PollSet& polls) {
  if (inotify_.fd() < 0) return;
  if (std::chrono::steady_clock::now() < last_read_ + event_gathering_time) {
    polls.wake_within(event_gathering_time);
    return;
  }
  polls.add(inotify_.fd(), POLLIN, [this] { read_events(); });
}

void Watchers::read_events() {
  last_read_ = std::chrono::steady_clock::now();
  inotify_.read_events([this](const Inotify::Event& event) { take(event); });
  inotify_.close_if_unused();
  answer_waiting_requests();
}

void Watchers::expect_upload(const wire::FileHeader& header) {
  if (watchers_.empty()) return;
  // A recursive watcher must have the file's folder before the file comes. The upload itself
  // reports a folder that cannot be made.
  std::ignore = make_parents(header.path);
  read_events();
  upload_kinds_ = kinds_for_upload(header);
}

void Watchers::take(const Inotify::Event& event) {
  if (is_reserved_name(event.name)) {
    if ((event.mask & IN_MOVED_FROM) != 0) upload_cookie_ = event.cookie;
    return;
  }
  const bool ends_upload =
      event.mask == IN_MOVED_TO && event.cookie == upload_cookie_ && !upload_kinds_.empty();
  for (auto& [id, watcher] : watchers_) {
    if (ends_upload) {
      watcher.take_as(event, upload_kinds_);
    } else {
      watcher.take(event);
    }
  }
  if (ends_upload) upload_kinds_.clear();
}

void Watchers::answer_waiting_requests() {
  std::vector<wire::Id> answered;
  for (const auto& [request, watcher_id] : waiting_) {
    const auto found = watchers_.find(watcher_id);
    const bool is_quiet =
        found != watchers_.end() && !found->second.fault() && found->second.events().empty();
    if (!is_quiet) answered.push_back(request);
  }
  for (const wire::Id request : answered) {
    send_done(request);
    waiting_.erase(request);
  }
}

void Watchers::send_done(wire::Id id) {
  link_.send({wire::Type::done, id, wire::encode(wire::Count{})});
}

}  // namespace mayfly::supervisor
