#include "runner/channel.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <array>

namespace mayfly {

Channel::Channel(Lease& lease) : lease_(lease), wake_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {}

void Channel::send(wire::Type type, std::string payload) {
  queue_.push_back({type, std::move(payload), {}});
}

void Channel::send_chunks(wire::Type type, std::string_view bytes) {
  if (!bytes.empty()) queue_.push_back({type, {}, bytes});
}

void Channel::fill() {
  while (!queue_.empty() && unsent_.size() < wire::chunk_size) {
    Outgoing& first = queue_.front();
    const std::string_view chunk = first.borrowed.substr(0, wire::chunk_size);
    wire::append_frame(unsent_, first.type, chunk.empty() ? first.owned : chunk);
    first.borrowed.remove_prefix(chunk.size());
    if (first.borrowed.empty()) queue_.pop_front();
  }
}

void Channel::write_some() {
  for (fill(); !unsent_.empty(); fill()) {
    const std::size_t written = lease_.write(unsent_);
    if (written == 0) return;
    unsent_.erase(0, written);
  }
}

bool Channel::wait(short events, Deadline deadline, const std::stop_token& stop, int input_fd) {
  const std::stop_callback wake(stop, [this] { eventfd_write(wake_.get(), 1); });
  std::array watched{pollfd{lease_.fd(), events, 0}, pollfd{wake_.get(), POLLIN, 0},
                     pollfd{input_fd, POLLIN, 0}};
  poll(watched.data(), watched.size(), millis_until(deadline));
  if (eventfd_t count = 0; watched[1].revents != 0) eventfd_read(wake_.get(), &count);
  return watched[2].revents != 0;
}

bool Channel::flush(Deadline deadline, const std::stop_token& stop) {
  // A small request stays queued, and leaves in one write with the frames that start it.
  for (fill(); !queue_.empty();) {
    if (stop.stop_requested() || Clock::now() >= deadline) return false;
    wait(POLLOUT, deadline, stop, -1);
    write_some();
  }
  return true;
}

Channel::Event Channel::next(Deadline deadline, const std::stop_token& stop, int input_fd) {
  // The clock is read after one look at the stream, so that a deadline of now means "do not wait".
  for (bool looked = false;; looked = true) {
    if (stop.stop_requested()) return Event::stopped;
    if (const auto frame = reader_.next()) {
      frame_ = *frame;
      return Event::frame;
    }
    if (ended_ || reader_.broken()) return Event::ended;
    if (looked && Clock::now() >= deadline) return Event::deadline;
    write_some();
    std::string bytes;
    ended_ = !lease_.read(bytes);
    reader_.feed(bytes);
    if (ended_) continue;
    const short events = unsent_.empty() ? POLLIN : POLLIN | POLLOUT;
    const bool idle = bytes.empty();
    // More input is asked for only once the last has left, whatever the supervisor claims.
    const int input = unsent_.empty() ? input_fd : -1;
    if ((idle || input >= 0) && wait(events, idle ? deadline : Deadline(), stop, input))
      return Event::input;
  }
}

}  // namespace mayfly
