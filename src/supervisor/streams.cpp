#include "supervisor/streams.hpp"

#include <fcntl.h>

#include <cerrno>

#include "wire/messages.hpp"

namespace mayfly::supervisor {
namespace {

using wire::Type;

constexpr std::array output_types{Type::out, Type::err, Type::report};
constexpr std::size_t max_left_over = 128;
// As much as a pipe can hold, so that a process which goes on writing cannot hold up a run's end.
constexpr int max_last_reads = 17;

}  // namespace

int Streams::open(std::span<Fd> theirs) {
  for (std::size_t at = 0; at < theirs.size(); ++at) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) return errno;
    Fd& ours = at == 0 ? in_ : outputs_[at - 1];
    ours.reset(ends[at == 0 ? 1 : 0]);
    theirs[at].reset(ends[at == 0 ? 0 : 1]);
    fcntl(ours.get(), F_SETFL, O_NONBLOCK);
  }
  return 0;
}

void Streams::report_from(Fd socket) {
  drain(2);
  outputs_[2] = std::move(socket);
}

void Streams::add_input(std::string_view bytes) {
  if (in_) input_ += bytes;
  feed_input();
}

void Streams::end_input() {
  input_ended_ = static_cast<bool>(in_);
  feed_input();
}

void Streams::feed_input() {
  if (!input_.empty()) {
    const ssize_t count = write(in_.get(), input_.data(), input_.size());
    if (count > 0) {
      input_.erase(0, static_cast<std::size_t>(count));
      if (!input_ended_) link_.send(Type::input_taken, wire::encode(wire::Count{count}));
    } else if (errno != EAGAIN) {
      input_.clear();
    }
  }
  if (input_.empty() && input_ended_) in_.reset();
}

bool Streams::relay(std::size_t output) {
  Fd& pipe = outputs_[output];
  const ssize_t count = pipe ? read(pipe.get(), buffer_.data(), buffer_.size()) : -1;
  if (count == 0) pipe.reset();
  if (count > 0)
    link_.send(output_types[output], {buffer_.data(), static_cast<std::size_t>(count)});
  return count > 0;
}

void Streams::drain(std::size_t output) {
  for (int reads = 0; reads < max_last_reads && relay(output); ++reads) {
  }
}

void Streams::watch(std::vector<pollfd>& watched) const {
  watched.push_back({input_.empty() ? -1 : in_.get(), POLLOUT, 0});
  for (const Fd& pipe : outputs_) watched.push_back({pipe.get(), POLLIN, 0});
  for (const Fd& pipe : left_over_) watched.push_back({pipe.get(), POLLIN, 0});
}

void Streams::serve(std::span<const pollfd> watched) {
  auto polled = watched.begin();
  if (polled++->revents != 0) feed_input();
  for (std::size_t output = 0; output < outputs_.size(); ++output) {
    if (polled++->revents != 0) relay(output);
  }
  for (Fd& pipe : left_over_) {
    if (polled++->revents != 0 && read(pipe.get(), buffer_.data(), buffer_.size()) == 0)
      pipe.reset();
  }
  std::erase_if(left_over_, [](const Fd& pipe) { return !pipe; });
}

void Streams::close() {
  for (std::size_t output = 0; output < outputs_.size(); ++output) {
    drain(output);
    if (outputs_[output]) left_over_.push_back(std::move(outputs_[output]));
    if (left_over_.size() > max_left_over) left_over_.erase(left_over_.begin());
  }
  in_.reset();
  input_.clear();
  input_ended_ = false;
}

}  // namespace mayfly::supervisor
