#include "sandbox/channel.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <span>

#include "base/scope_exit.hpp"

namespace mayfly {
namespace {

using wire::Type;

// Each process, upload and tunnel queues only a few entries at a time. So the queue grows this long
// only if the supervisor provokes frames and reads none.
constexpr std::size_t max_queued = 8192;

}  // namespace

Channel::Channel(Lease& lease, wire::Tunnels::Connect connect)
    : lease_(lease),
      poll_wakeup_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      tunnels_(
          [this](const wire::Frame& frame) {
            send(frame.type, frame.id, std::string(frame.payload));
          },
          std::move(connect)) {}

wire::Id Channel::open(Receiver receiver) {
  ++last_id_;
  receivers_.emplace(last_id_, std::move(receiver));
  return last_id_;
}

void Channel::close(wire::Id id) {
  receivers_.erase(id);
  std::erase_if(queue_, [id](const Outgoing& outgoing) {
    return outgoing.id == id && !wire::Tunnels::handles(outgoing.type);
  });
}

void Channel::cancel(wire::Id id) {
  close(id);
  send(Type::forget, id);
  flush();
}

void Channel::abandon() {
  lost_ = true;
  queue_.clear();
  write_buffer_.clear();
  wake_waiters();
}

void Channel::enqueue(Outgoing outgoing) {
  if (queue_.size() >= max_queued) abandon();
  if (!lost_) queue_.push_back(std::move(outgoing));
}

void Channel::send(Type type, wire::Id id, std::string payload) {
  enqueue({.type = type, .id = id, .owned = std::move(payload)});
}

void Channel::send_chunks(Type type, wire::Id id, std::string_view bytes) {
  if (!bytes.empty()) enqueue({.type = type, .id = id, .borrowed = bytes});
}

bool Channel::has_queued(wire::Id id) {
  fill_write_buffer();
  return std::ranges::any_of(queue_, [id](const Outgoing& outgoing) {
    return outgoing.id == id && !wire::Tunnels::handles(outgoing.type);
  });
}

void Channel::fill_write_buffer() {
  while (!queue_.empty() && write_buffer_.size() < wire::chunk_size) {
    Outgoing& first = queue_.front();
    const std::string_view chunk = first.borrowed.substr(0, wire::chunk_size);
    const std::string_view payload = chunk.empty() ? first.owned : chunk;
    wire::append_frame(write_buffer_, {first.type, first.id, payload});
    first.borrowed.remove_prefix(chunk.size());
    if (first.borrowed.empty()) queue_.pop_front();
  }
}

void Channel::write_available() {
  fill_write_buffer();
  while (!write_buffer_.empty()) {
    const std::size_t written = lease_.write(write_buffer_);
    if (written == 0) return;
    write_buffer_.erase(0, written);
    fill_write_buffer();
  }
}

void Channel::flush() {
  write_available();
  wake_waiters();
}

bool Channel::dispatch(const wire::Frame& frame) {
  if (!hello_) {
    if (frame.type == Type::hello) hello_ = wire::decode<wire::Hello>(frame.payload);
    return hello_.has_value();
  }
  if (wire::Tunnels::handles(frame.type)) return tunnels_.receive(frame);
  const auto receiver = receivers_.find(frame.id);
  if (receiver != receivers_.end()) return receiver->second(frame);
  // The frames of a cancelled id may still be on their way.
  return frame.id != wire::sandbox_id && frame.id <= last_id_;
}

bool Channel::read_available() {
  std::string& buffer = frames_.buffer_to_fill();
  const std::size_t size_before = buffer.size();
  const bool is_open = lease_.read(buffer);
  while (!lost_) {
    const auto frame = frames_.next();
    if (!frame) break;
    if (!dispatch(*frame)) abandon();
  }
  if (!is_open || frames_.broken()) abandon();
  return buffer.size() > size_before;
}

void Channel::look() {
  // This bounds the time that a supervisor which never stops sending can take.
  constexpr int max_reads = 16;
  if (is_polling_) return;
  write_available();
  for (int reads = 0; reads < max_reads && !lost_; ++reads) {
    if (!read_available()) break;
  }
  notify_sleepers();
}

void Channel::notify_sleepers() {
  ++change_count_;
  changed_.notify_all();
}

void Channel::wake_waiters() {
  notify_sleepers();
  if (is_polling_) eventfd_write(poll_wakeup_.get(), 1);
}

void Channel::poll_unlocked(Lock& lock, Deadline deadline, const std::stop_token& stop) {
  std::vector<pollfd> watched{{poll_wakeup_.get(), POLLIN, 0}, {lease_.fd(), POLLIN, 0}};
  if (!write_buffer_.empty()) watched.push_back({lease_.write_fd(), POLLOUT, 0});

  const std::size_t first_wanted = watched.size();
  std::vector<std::uint64_t> waits;
  for (const auto& [wait, wanted] : wanted_fds_) {
    waits.push_back(wait);
    watched.push_back({wanted.is_readable ? -1 : wanted.fd, POLLIN, 0});
  }

  // A tunnel's socket is read only once the earlier bytes have left, whatever the supervisor
  // claims.
  const std::size_t first_tunnel = watched.size();
  const bool serves_tunnels = write_buffer_.empty();
  if (serves_tunnels) tunnels_.watch(watched);
  const bool must_not_wait = serves_tunnels && tunnels_.has_pending_work();

  is_polling_ = true;
  lock.unlock();
  {
    const std::stop_callback on_stop(stop, [this] { eventfd_write(poll_wakeup_.get(), 1); });
    poll(watched.data(), watched.size(), must_not_wait ? 0 : millis_until(deadline));
  }
  lock.lock();
  is_polling_ = false;

  eventfd_t ignored = 0;
  if (watched.front().revents != 0) eventfd_read(poll_wakeup_.get(), &ignored);
  for (std::size_t index = 0; index < waits.size(); ++index) {
    const auto wanted = wanted_fds_.find(waits[index]);
    if (wanted != wanted_fds_.end() && watched[first_wanted + index].revents != 0) {
      wanted->second.is_readable = true;
    }
  }
  tunnels_.serve(std::span(watched).subspan(first_tunnel));
}

// Takes one step as the reader: it writes, reads and then polls.
void Channel::serve_stream(Lock& lock, const std::function<bool()>& condition,
                           const WaitLimits& limits) {
  write_available();
  const bool read_something = read_available();
  notify_sleepers();
  if (lost_) return;
  const bool is_satisfied = condition();
  if (is_satisfied && wanted_fds_.empty() && tunnels_.size() == 0) return;
  // A lease may hold buffered bytes that no poll would announce, until a read has given nothing.
  const bool may_sleep = !read_something && !is_satisfied;
  poll_unlocked(lock, may_sleep ? limits.deadline : Deadline(), limits.stop);
  notify_sleepers();
}

WaitEnd Channel::wait(Lock& lock, const std::function<bool()>& condition,
                      const WaitLimits& limits) {
  const std::uint64_t this_wait = ++wait_count_;
  if (limits.fd >= 0) wanted_fds_[this_wait] = {limits.fd};
  const ScopeExit leave([&] { wanted_fds_.erase(this_wait); });

  for (bool has_looked = false;; has_looked = true) {
    if (limits.stop.stop_requested()) return WaitEnd::stopped;
    if (limits.fd >= 0 && wanted_fds_[this_wait].is_readable) return WaitEnd::fd_readable;
    if (condition()) return WaitEnd::satisfied;
    if (lost_) return WaitEnd::lost;
    if (has_looked && Clock::now() >= limits.deadline) return WaitEnd::deadline;
    if (!is_polling_) {
      serve_stream(lock, condition, limits);
      continue;
    }
    // The reader must learn of this thread's frames and descriptor before it polls again.
    if (!has_looked) eventfd_write(poll_wakeup_.get(), 1);
    const std::uint64_t seen = change_count_;
    const Deadline until = std::min<Deadline>(limits.deadline, Clock::now() + 1h);
    changed_.wait_until(lock, limits.stop, until, [&] { return change_count_ != seen; });
  }
}

}  // namespace mayfly
