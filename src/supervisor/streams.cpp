#include "supervisor/streams.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

namespace mayfly::supervisor {
namespace {

using wire::Type;

using namespace std::chrono_literals;

constexpr std::size_t max_sink_pipes = 128;

// Waking up for each line of a program that prints many costs far more than its own writes do. So
// after this many small reads in a row, each read is followed by a pause in which output gathers.
constexpr int small_reads_before_pausing = 16;
constexpr std::size_t small_read_size = wire::chunk_size / 4;
constexpr auto gathering_pause = 1ms;

constexpr std::size_t max_buffers = 16;
// A writer takes up a buffer only after it has written to the pipe. So after a silence, the buffers
// need few looks.
constexpr auto busy_buffer_interval = 2ms;
constexpr auto silence = 1000ms;

// The supervisor has one thread, so all pipes share this.
std::array<char, wire::chunk_size> buffer;

// Whether a read has found the end. A terminal reports its end as the error EIO.
bool is_end(ssize_t count) { return count == 0 || (count < 0 && errno == EIO); }

}  // namespace

Fd duplicate(const Fd& fd) { return Fd(fcntl(fd.get(), F_DUPFD_CLOEXEC, 0)); }

bool discard_output(int pipe) { return !is_end(read(pipe, buffer.data(), buffer.size())); }

void OutputSink::add(Fd pipe) {
  pipes_.push_back(std::move(pipe));
  if (pipes_.size() > max_sink_pipes) pipes_.erase(pipes_.begin());
}

void OutputSink::watch(PollSet& polls) {
  for (const Fd& pipe : pipes_) {
    polls.add(pipe.get(), POLLIN, [this, fd = pipe.get()] {
      const auto found = std::ranges::find(pipes_, fd, &Fd::get);
      if (found == pipes_.end()) return;
      if (!discard_output(fd)) pipes_.erase(found);
    });
  }
}

int Streams::open(std::span<Fd> guest_ends) {
  for (std::size_t number = 0; number < guest_ends.size(); ++number) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) return errno;
    Fd read_end(ends[0]);
    Fd write_end(ends[1]);
    if (number == STDIN_FILENO) {
      fcntl(write_end.get(), F_SETFL, O_NONBLOCK);
      stdin_ = std::move(write_end);
      guest_ends[number] = std::move(read_end);
    } else {
      fcntl(read_end.get(), F_SETFL, O_NONBLOCK);
      outputs_[number - 1].pipe = std::move(read_end);
      guest_ends[number] = std::move(write_end);
    }
  }
  return 0;
}

int Streams::open_terminal(std::span<Fd> guest_ends, const wire::TerminalSize& size) {
  terminal_.reset(posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC));
  if (!terminal_ || unlockpt(terminal_.get()) != 0) return errno;
  const char* name = ptsname(terminal_.get());
  if (name == nullptr) return errno;
  const Fd guest_end(::open(name, O_RDWR | O_NOCTTY | O_CLOEXEC));
  if (!guest_end) return errno;
  resize(size);
  for (Fd& end : guest_ends) {
    end = duplicate(guest_end);
    if (!end) return errno;
  }
  stdin_ = duplicate(terminal_);
  outputs_.front().pipe = duplicate(terminal_);
  return stdin_ && outputs_.front().pipe ? 0 : errno;
}

int Streams::borrow(const Fd& stdin_file, std::span<const Fd, 3> pipes) {
  is_borrowed_ = true;
  for (std::size_t index = 0; index < pipes.size(); ++index) {
    outputs_[index].pipe = duplicate(pipes[index]);
  }
  stdin_ = duplicate(stdin_file);
  return stdin_ ? 0 : errno;
}

void Streams::resize(const wire::TerminalSize& size) {
  if (!terminal_) return;
  winsize window{};
  window.ws_row = static_cast<unsigned short>(size.rows);
  window.ws_col = static_cast<unsigned short>(size.columns);
  ioctl(terminal_.get(), TIOCSWINSZ, &window);
}

void Streams::read_reports_from(Fd socket) {
  if (waiting_reports_.size() < max_waiting_reports) waiting_reports_.push_back(std::move(socket));
}

// Each socket is read to its end before the next, so that no two records can mix.
void Streams::switch_reports() {
  Output& reports = outputs_.back();
  if (reports.pipe || waiting_reports_.empty()) return;
  reports = {Type::report, std::move(waiting_reports_.front())};
  waiting_reports_.erase(waiting_reports_.begin());
}

bool Streams::adopt(SharedOutput& buffer) {
  struct stat status {};
  if (fstat(outputs_.front().pipe.get(), &status) != 0) return false;
  if (status.st_ino != buffer.pipe_inode()) return false;
  if (buffers_.size() < max_buffers) buffers_.emplace_back(std::move(buffer)).start_reading();
  return true;
}

void Streams::add_credit(std::size_t amount) { credit_ += amount; }

void Streams::add_input(std::string_view bytes) {
  if (!stdin_) return;
  small_reads_ = 0;
  unwritten_input_ += bytes;
  write_input();
}

void Streams::end_input() {
  input_ended_ = true;
  write_input();
}

void Streams::write_input() {
  if (!unwritten_input_.empty()) {
    const ssize_t count = write(stdin_.get(), unwritten_input_.data(), unwritten_input_.size());
    if (count > 0) {
      unwritten_input_.erase(0, static_cast<std::size_t>(count));
      if (!input_ended_) replies_.send(Type::input_taken, wire::encode(wire::Count{count}));
    } else if (errno != EAGAIN) {
      unwritten_input_.clear();
      stdin_.reset();
      replies_.send(Type::input_closed);
    }
  }
  if (unwritten_input_.empty() && input_ended_) stdin_.reset();
}

std::size_t Streams::frame_room() const {
  return std::min(buffer.size(), credit_ - wire::output_frame_overhead);
}

void Streams::send_output(Type type, std::string_view bytes) {
  credit_ -= bytes.size() + wire::output_frame_overhead;
  replies_.send(type, bytes);
  last_output_ = Clock::now();
}

std::size_t Streams::send_within_window(Type type, std::string_view bytes) {
  std::size_t sent = 0;
  while (sent < bytes.size() && has_credit()) {
    const std::string_view part = bytes.substr(sent, frame_room());
    send_output(type, part);
    sent += part.size();
  }
  return sent;
}

bool Streams::relay_buffers() {
  for (SharedOutput& shared : buffers_) {
    std::size_t unread = shared.unread_size();
    while (unread > 0) {
      if (!has_credit()) return false;
      const std::string_view bytes = shared.peek(std::min(unread, frame_room()));
      send_output(Type::out, bytes);
      shared.consume(bytes.size());
      unread -= bytes.size();
    }
  }
  return true;
}

std::size_t Streams::relay(Output& output) {
  if (!output.pipe) return 0;
  std::size_t wanted = buffer.size();
  if (!buffers_.empty()) {
    // What is in the buffers now was written before what is in the pipe now. That does not hold for
    // bytes that reach the pipe later, so they are left there. Reading none would hide the end.
    pollfd pipe{output.pipe.get(), POLLIN, 0};
    int unread = 0;
    if (poll(&pipe, 1, 0) <= 0 || ioctl(pipe.fd, FIONREAD, &unread) != 0) return 0;
    wanted = static_cast<std::size_t>(std::max(unread, 1));
    relay_buffers();
  }
  if (!has_credit()) return 0;
  const ssize_t count = read(output.pipe.get(), buffer.data(), std::min(wanted, frame_room()));
  if (is_end(count)) output.pipe.reset();
  if (count <= 0) return 0;
  const auto size = static_cast<std::size_t>(count);
  send_output(output.type, {buffer.data(), size});
  small_reads_ =
      size < small_read_size ? std::min(small_reads_ + 1, small_reads_before_pausing) : 0;
  return size;
}

void Streams::watch(PollSet& polls) {
  switch_reports();
  if (!unwritten_input_.empty()) polls.add(stdin_.get(), POLLOUT, [this] { write_input(); });
  if (!has_credit()) return;
  const Clock::duration since_output = Clock::now() - last_output_;
  if (!buffers_.empty()) polls.wake_within(since_output < silence ? busy_buffer_interval : silence);
  if (small_reads_ == small_reads_before_pausing && since_output < gathering_pause) {
    polls.wake_within(gathering_pause);
    return;
  }
  for (Output& output : outputs_) {
    polls.add(output.pipe.get(), POLLIN, [this, &output] { relay(output); });
  }
}

bool Streams::drain(Output& output) {
  while (output.pipe && output.left_to_drain > 0) {
    if (!has_credit()) return false;
    const std::size_t size = relay(output);
    if (size == 0 && !has_credit()) return false;
    if (size == 0) break;
    output.left_to_drain -= std::min(size, output.left_to_drain);
  }
  output.left_to_drain = 0;
  return true;
}

bool Streams::drain() {
  // A background process could keep the buffers filled, so they are read only once.
  if (!relay_buffers()) return false;
  buffers_.clear();
  return std::ranges::all_of(outputs_, [this](Output& output) { return drain(output); });
}

void Streams::close(OutputSink& sink) {
  for (Output& output : outputs_) {
    if (output.pipe && !is_borrowed_) sink.add(std::move(output.pipe));
    output.pipe.reset();
  }
  waiting_reports_.clear();
  buffers_.clear();
  terminal_.reset();
  stdin_.reset();
  unwritten_input_.clear();
}

}  // namespace mayfly::supervisor
