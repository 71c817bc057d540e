#include "sandbox/channel.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <vector>

namespace mayfly {
namespace {

// A request's files take two entries each, and the tunnels far fewer than the rest.
constexpr std::size_t max_queued = 2 * wire::max_files + 4096;

}  // namespace

Channel::Channel(Lease& lease, wire::Tunnels::Connect connect)
    : lease_(lease),
      wake_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      tunnels_([this](wire::Type type, std::string payload) { send(type, std::move(payload)); },
               std::move(connect)) {}

void Channel::enqueue(Outgoing outgoing) {
  broken_ = broken_ || queue_.size() >= max_queued;
  if (!broken_) queue_.push_back(std::move(outgoing));
}

void Channel::send(wire::Type type, std::string payload) {
  enqueue({type, std::move(payload), {}});
}

void Channel::send_chunks(wire::Type type, std::string_view bytes) {
  if (bytes.empty()) return;
  // A guest that reads its input a little at a time is sent it in as many neighbouring parts.
  if (!queue_.empty() && type == wire::Type::input && queue_.back().type == type) {
    std::string_view& last = queue_.back().borrowed;
    if (!last.empty() && last.end() == bytes.begin()) {
      last = {last.data(), last.size() + bytes.size()};
      return;
    }
  }
  enqueue({type, {}, bytes});
}

void Channel::drop_queued() {
  std::erase_if(queue_, [](const Outgoing& outgoing) {
    return !wire::Tunnels::handles(outgoing.type) && outgoing.type != wire::Type::restart;
  });
}

void Channel::restart() {
  send(wire::Type::restart);
  ++unanswered_restarts_;
  unacknowledged_input_ = 0;
}

void Channel::fill() {
  while (!queue_.empty() && unsent_.size() < wire::chunk_size) {
    Outgoing& first = queue_.front();
    const std::string_view chunk = first.borrowed.substr(0, wire::chunk_size);
    const std::string_view payload = chunk.empty() ? first.owned : chunk;
    wire::append_frame(unsent_, first.type, payload);
    if (first.type == wire::Type::input) unacknowledged_input_ += std::ssize(payload);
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

bool Channel::wait(Deadline deadline, const std::stop_token& stop, int input_fd) {
  const std::stop_callback wake(stop, [this] { eventfd_write(wake_.get(), 1); });
  // More is taken in only once the last has left, whatever the supervisor claims.
  const bool taking = unsent_.empty();
  std::vector watched{pollfd{lease_.fd(), POLLIN, 0}, pollfd{wake_.get(), POLLIN, 0},
                      taking ? pollfd{input_fd, POLLIN, 0} : pollfd{lease_.write_fd(), POLLOUT, 0}};
  if (taking) tunnels_.watch(watched);
  poll(watched.data(), watched.size(), taking && tunnels_.overdue() ? 0 : millis_until(deadline));
  if (eventfd_t count = 0; watched[1].revents != 0) eventfd_read(wake_.get(), &count);
  tunnels_.serve(std::span(watched).subspan(3));
  return taking && watched[2].revents != 0;
}

bool Channel::count_acknowledgement() {
  if (frame_.type != wire::Type::input_taken) return true;
  const auto taken = wire::decode<wire::Count>(frame_.payload);
  if (!taken || taken->count > unacknowledged_input_) return false;
  unacknowledged_input_ -= taken->count;
  return true;
}

// Finds the next frame that is for the caller.
bool Channel::take_frame() {
  while (const auto frame = broken_ ? std::nullopt : reader_.next()) {
    frame_ = *frame;
    if (wire::Tunnels::handles(frame_.type)) {
      broken_ = !tunnels_.take(frame_);
    } else if (unanswered_restarts_ == 0) {
      broken_ = !count_acknowledgement();
      return !broken_;
    } else if (frame_.type == wire::Type::restart) {
      --unanswered_restarts_;
    }
  }
  return false;
}

Channel::Event Channel::pump(Deadline deadline, const std::stop_token& stop, int input_fd,
                             Mode mode) {
  const bool until_flushed = mode == Mode::flush;
  // The clock is read after one look at the stream, so that a deadline of now means "do not wait".
  for (bool looked = false;; looked = true) {
    if (stop.stop_requested()) return Event::stopped;
    if (take_frame()) return Event::frame;
    if (ended_ || broken_ || reader_.broken()) return Event::ended;
    // A small request stays queued, and leaves in one write with the frames that start it.
    if (fill(); until_flushed && queue_.empty()) return Event::flushed;
    if (looked && Clock::now() >= deadline) return Event::deadline;
    write_some();
    std::string bytes;
    ended_ = !lease_.read(bytes);
    reader_.feed(bytes);
    if (ended_ || mode == Mode::look) continue;
    const bool idle = bytes.empty() && !(until_flushed && queue_.empty());
    if ((idle || input_fd >= 0 || tunnels_.size() > 0) &&
        wait(idle ? deadline : Deadline(), stop, input_fd))
      return Event::input;
  }
}

}  // namespace mayfly
