#include "sandbox/process.hpp"

#include <csignal>
#include <utility>

#include "base/scope_exit.hpp"
#include "sandbox/errors.hpp"
#include "sandbox/upload.hpp"

namespace mayfly {
namespace {

using wire::Type;

// The window is returned in parts of this size, so a process that prints little needs no reply.
constexpr std::size_t window_return_size = wire::output_window / 4;

std::size_t window_cost(std::string_view output) {
  return output.size() + wire::output_frame_overhead;
}

std::string count_of(std::int64_t number) { return wire::encode(wire::Count{number}); }

// The bytes that go to the supervisor in `code` frames.
std::string_view code_of(const Command& command) {
  if (const auto* cell = std::get_if<CellCommand>(&command.program)) return cell->code;
  if (const auto* cell = std::get_if<NodeCellCommand>(&command.program)) return cell->cell;
  return {};
}

}  // namespace

Process::Process(Channel& channel, const SandboxSpec& spec) : channel_(channel), spec_(spec) {
  const Channel::Lock lock = channel_.lock();
  id_ = channel_.open([this](const wire::Frame& frame) { return receive(frame); });
}

Process::~Process() {
  const Channel::Lock lock = channel_.lock();
  const bool has_sent_all = status_.exit && (!changes_ || changes_->is_done());
  if (has_sent_all) {
    channel_.close(id_);
  } else {
    channel_.cancel(id_);
  }
}

void Process::start_ahead(const wire::Spawn& interpreter) {
  const Channel::Lock lock = channel_.lock();
  started_ahead_ = true;
  channel_.send(Type::spawn, id_, wire::encode(interpreter));
}

WaitEnd Process::start(const Command& command, const WaitLimits& limits) {
  Channel::Lock lock = channel_.lock();
  // What a waiting interpreter has printed so far is not the command's output.
  acknowledge(output_);
  output_.clear();
  status_.ready.reset();
  status_.has_started = command.follows_guest_code;
  if (command.settings.returns_changes) changes_.emplace(Bytes{command.settings.changes_limit});

  const auto has_failed = [this] { return status_.start_error.has_value(); };
  WaitEnd end = send_files(channel_, lock, id_, command.files, has_failed, limits);
  const std::string_view code = code_of(command);
  if (end == WaitEnd::satisfied && !code.empty()) {
    channel_.send_chunks(Type::code, id_, code);
    end = channel_.wait(
        lock, [&] { return has_failed() || !channel_.has_queued(id_); }, limits);
  }
  if (end != WaitEnd::satisfied || has_failed()) {
    // The queue may still refer to the command's bytes.
    channel_.cancel(id_);
    stdin_is_closed_ = true;
    return end;
  }

  send_program(command);
  unsent_input_ = command.stdin_data;
  wants_stdin_closed_ = !command.keeps_stdin_open;
  send_input();
  channel_.flush();
  return WaitEnd::satisfied;
}

void Process::send_program(const Command& command) {
  if (command.sandbox_lifetime) {
    channel_.send(Type::expire, wire::sandbox_id, count_of(command.sandbox_lifetime->count()));
  }
  channel_.send(Type::begin, id_, wire::encode(command.settings));
  if (const auto* cell = std::get_if<CellCommand>(&command.program)) {
    channel_.send(Type::cell, id_, wire::encode(cell->cell));
  } else if (const auto* node_cell = std::get_if<NodeCellCommand>(&command.program)) {
    channel_.send(Type::spawn, id_, wire::encode(node_cell->kernel));
  } else if (std::holds_alternative<ForkCommand>(command.program)) {
    channel_.send(Type::fork, id_);
  } else if (!started_ahead_) {
    wire::Spawn spawn = std::get<wire::Spawn>(command.program);
    spawn.check_first = !command.follows_guest_code;
    channel_.send(Type::spawn, id_, wire::encode(std::move(spawn)));
  }
}

bool Process::receive(const wire::Frame& frame) {
  if (status_.start_error) return false;
  if (status_.exit) return changes_ && changes_->receive(frame);
  ++frames_received_;
  switch (frame.type) {
    case Type::out:
    case Type::err:
    case Type::report:
    case Type::tool_calls:
      return receive_output(frame);
    case Type::ready:
      status_.ready = wire::decode<wire::Ready>(frame.payload);
      return status_.ready.has_value();
    case Type::started:
      status_.has_started = true;
      return true;
    case Type::pid:
      return receive_pid(frame.payload);
    case Type::input_taken:
      return receive_input_taken(frame.payload);
    case Type::input_closed:
      stdin_is_closed_ = true;
      return true;
    case Type::cpu_limit:
      status_.passed_cpu_limit = true;
      return true;
    case Type::exit:
      return receive_exit(frame.payload);
    case Type::fault:
      return receive_fault(frame.payload);
    default:
      return false;
  }
}

bool Process::receive_output(const wire::Frame& frame) {
  window_used_ += window_cost(frame.payload);
  if (window_used_ > wire::output_window) return false;
  output_.push_back({frame.type, std::string(frame.payload)});
  return true;
}

bool Process::receive_input_taken(std::string_view payload) {
  const auto taken = wire::decode<wire::Count>(payload);
  if (!taken || std::cmp_greater(taken->count, input_in_flight_)) return false;
  input_in_flight_ -= static_cast<std::size_t>(taken->count);
  return true;
}

bool Process::receive_pid(std::string_view payload) {
  const auto pid = wire::decode<wire::Count>(payload);
  if (!pid || pid->count > INT32_MAX || status_.pid != 0) return false;
  status_.pid = static_cast<int>(pid->count);
  return true;
}

bool Process::receive_exit(std::string_view payload) {
  const auto exit = wire::decode<wire::Exit>(payload);
  if (!exit || exit->code > UINT8_MAX || exit->signal >= NSIG) return false;
  status_.exit = exit;
  stdin_is_closed_ = true;
  return true;
}

// Once guest code has started, a fault may be forged, and so it counts as breaking the protocol.
bool Process::receive_fault(std::string_view payload) {
  const auto fault = wire::decode<wire::Fault>(payload);
  if (!fault || status_.has_started) return false;
  status_.start_error = explain_start_fault(*fault, spec_).value();
  stdin_is_closed_ = true;
  return true;
}

// More is sent only once the last part has left the queue. So forged acknowledgements cannot make
// the host hold more than one window.
bool Process::has_room_for_input() {
  return !stdin_is_closed_ && input_in_flight_ + wire::chunk_size <= wire::stdin_window &&
         !channel_.has_queued(id_);
}

bool Process::can_send_input() { return !unsent_input_.empty() && has_room_for_input(); }

void Process::send_input() {
  if (can_send_input()) {
    const std::string_view part = unsent_input_.substr(0, wire::stdin_window - input_in_flight_);
    channel_.send(Type::input, id_, std::string(part));
    input_in_flight_ += part.size();
    unsent_input_.remove_prefix(part.size());
  }
  if (unsent_input_.empty() && wants_stdin_closed_ && !stdin_is_closed_) {
    channel_.send(Type::input_end, id_);
    stdin_is_closed_ = true;
  }
}

bool Process::can_deliver_output() const { return !output_.empty() && !is_delivering_; }

void Process::acknowledge(const std::deque<Chunk>& chunks) {
  for (const Chunk& chunk : chunks) window_to_return_ += window_cost(chunk.bytes);
  if (window_to_return_ < window_return_size || status_.exit) return;
  channel_.send(Type::output_taken, id_, count_of(static_cast<std::int64_t>(window_to_return_)));
  window_used_ -= window_to_return_;
  window_to_return_ = 0;
  channel_.flush();
}

void Process::deliver_output(Channel::Lock& lock) {
  std::deque<Chunk> chunks;
  chunks.swap(output_);
  is_delivering_ = true;
  lock.unlock();
  const ScopeExit finish([&] {
    lock.lock();
    is_delivering_ = false;
    acknowledge(chunks);
    channel_.wake_waiters();
  });
  for (const Chunk& chunk : chunks) {
    if (chunk.type == Type::report) {
      if (callbacks_.on_report) callbacks_.on_report(chunk.bytes);
    } else if (chunk.type == Type::tool_calls) {
      if (callbacks_.on_tool_calls) callbacks_.on_tool_calls(chunk.bytes);
    } else if (callbacks_.on_output) {
      callbacks_.on_output(chunk.type == Type::out ? Stream::out : Stream::err, chunk.bytes);
    }
  }
}

// Waits for the condition, or for input or output that can be moved, and moves those.
WaitEnd Process::step(Channel::Lock& lock, const std::function<bool()>& condition,
                      const WaitLimits& limits) {
  const WaitEnd end = channel_.wait(
      lock, [&] { return condition() || can_send_input() || can_deliver_output(); }, limits);
  if (can_send_input()) {
    send_input();
    channel_.flush();
  }
  if (can_deliver_output()) deliver_output(lock);
  return end;
}

WaitEnd Process::advance(const WaitLimits& limits) {
  Channel::Lock lock = channel_.lock();
  const auto wants_fd = [&] {
    return limits.fd >= 0 && unsent_input_.empty() && has_room_for_input();
  };
  const bool wanted_fd = wants_fd();
  const auto has_news = [&] {
    return frames_received_ != frames_reported_ || is_over() || wants_fd() != wanted_fd;
  };
  const WaitEnd end =
      step(lock, has_news, {limits.deadline, limits.stop, wanted_fd ? limits.fd : -1});
  frames_reported_ = frames_received_;
  return end;
}

bool Process::is_over() const {
  return status_.start_error || (status_.exit && output_.empty() && !is_delivering_);
}

Expected<void> Process::write(std::string_view bytes, const std::stop_token& stop,
                              Deadline deadline) {
  const std::lock_guard one_writer(writer_);
  Channel::Lock lock = channel_.lock();
  const auto has_sent = [this] { return unsent_input_.empty() || stdin_is_closed_; };
  const auto send_rest = [&]() -> Expected<void> {
    while (!has_sent()) {
      const WaitEnd end = step(lock, has_sent, {deadline, stop});
      if (end == WaitEnd::stopped) return cancelled();
      if (end == WaitEnd::lost) return sandbox_lost();
      if (!has_sent() && Clock::now() >= deadline) {
        return fail("stdin_blocked", "the process does not read its stdin",
                    "Send the rest once it reads again.");
      }
    }
    return {};
  };
  // The command's own input goes first.
  if (auto sent = send_rest(); !sent) return sent;
  if (!stdin_is_closed_) {
    unsent_input_ = bytes;
    const ScopeExit forget_bytes([this] { unsent_input_ = {}; });
    if (auto sent = send_rest(); !sent) return sent;
    if (unsent_input_.empty()) return {};
  }
  return stdin_closed();
}

void Process::queue_input(std::string bytes) {
  const Channel::Lock lock = channel_.lock();
  if (stdin_is_closed_) return;
  input_in_flight_ += bytes.size();
  channel_.send(Type::input, id_, std::move(bytes));
  channel_.flush();
}

void Process::close_stdin() {
  const Channel::Lock lock = channel_.lock();
  wants_stdin_closed_ = true;
  send_input();
  channel_.flush();
}

void Process::signal(int number) {
  const Channel::Lock lock = channel_.lock();
  if (status_.exit || status_.start_error) return;
  channel_.send(Type::signal, id_, count_of(number));
  channel_.flush();
}

void Process::answer_tool_call(wire::ToolAnswer answer) {
  const Channel::Lock lock = channel_.lock();
  if (status_.exit || status_.start_error) return;
  channel_.send(Type::tool_answer, id_, wire::encode(std::move(answer)));
  channel_.flush();
}

void Process::resize(const wire::TerminalSize& size) {
  const Channel::Lock lock = channel_.lock();
  if (status_.exit || status_.start_error) return;
  channel_.send(Type::resize, id_, wire::encode(size));
  channel_.flush();
}

ProcessStatus Process::status() const {
  const Channel::Lock lock = channel_.lock();
  ProcessStatus status = status_;
  if (!is_over()) status.exit.reset();
  return status;
}

bool Process::has_ended() const {
  const Channel::Lock lock = channel_.lock();
  return status_.exit || status_.start_error;
}

WaitEnd Process::wait_for_changes(const WaitLimits& limits) {
  Channel::Lock lock = channel_.lock();
  return channel_.wait(
      lock, [this] { return !changes_ || changes_->is_done(); }, limits);
}

CollectedFiles Process::take_changes() {
  const Channel::Lock lock = channel_.lock();
  return changes_ ? changes_->take() : CollectedFiles();
}

void Process::set_callbacks(Callbacks callbacks) {
  const Channel::Lock lock = channel_.lock();
  callbacks_ = std::move(callbacks);
}

}  // namespace mayfly
