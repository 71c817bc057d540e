#include "supervisor/process.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

#include "supervisor/children.hpp"
#include "supervisor/programs.hpp"

namespace mayfly::supervisor {
namespace {

using wire::Type;

// The clock of a live process and the usage in its exit differ a little. With this margin, the exit
// too shows that the limit was passed.
constexpr wire::Number cpu_margin_micros = 30'000;

// The bootstrap writes one byte when it is ready; see python/sitecustomize.py.
constexpr char ready_without_bytecode = 's';

// The exit codes that a shell gives for a program that it cannot start.
constexpr int not_executable = 126;
constexpr int not_found = 127;
// And this is the one for a program that was interrupted.
constexpr int interrupted = 130;

constexpr std::chrono::milliseconds cpu_check_interval{20};

std::string with_nul_after_each(const wire::Texts& texts) {
  std::string joined;
  for (const std::string& text : texts) {
    joined += text;
    joined += '\0';
  }
  return joined;
}

}  // namespace

void Process::begin(wire::Begin settings) {
  settings_ = std::move(settings);
  has_begun_ = true;
  if (settings_.returns_changes) changes_.emplace();
  if (settings_.offers_tools) tool_calls_.emplace();
  release_bootstrap();
}

// A guest that can write to our stream could forge any later frame, but it cannot take this one
// back. So it is written out before the guest's code can run.
void Process::announce_start() {
  if (announced_start_) return;
  announced_start_ = true;
  replies_.send(Type::started);
  replies_.link.flush();
}

std::optional<wire::Fault> Process::spawn(const wire::Spawn& spawn,
                                          const std::optional<WaitingInterpreter>& waiting) {
  if (spawn.check_first) {
    if (auto fault = check_programs(spawn)) return fault;
  }
  // An interpreter that is started ahead of its request can run nothing of the guest's yet.
  if (has_begun_) announce_start();
  const int error = start(spawn, waiting);
  if (error == 0) {
    if (settings_.reports_pid) replies_.send(Type::pid, wire::encode(wire::Count{pid_}));
    return std::nullopt;
  }
  const std::string name = spawn.argv.front().substr(0, wire::max_path);
  if (!announced_start_) return wire::Fault{.is_program = true, .name = name, .error = error};
  const bool lacks_directory =
      !spawn.directory.empty() && access((spawn.directory + "/.").c_str(), X_OK) != 0;
  const std::string step =
      lacks_directory ? "enter the folder " + spawn.directory : "start " + name;
  replies_.send(Type::err, "mayfly: cannot " + step + ": " + std::strerror(error) + "\n");
  mark_ended({.code = error == ENOENT && !lacks_directory ? not_found : not_executable});
  return std::nullopt;
}

int Process::open_stdin_file(Fd& guest_end) const {
  const std::string& path = settings_.stdin_file;
  if (path.empty()) return 0;
  guest_end.reset(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return guest_end && unlink(path.c_str()) == 0 ? 0 : errno;
}

int Process::start(const wire::Spawn& spawn, const std::optional<WaitingInterpreter>& waiting) {
  std::vector<Fd> guest_ends(3);
  const int error = spawn.has_terminal ? streams_.open_terminal(guest_ends, spawn.terminal_size)
                                       : streams_.open(guest_ends);
  if (error != 0) return error;
  if (const int failed = open_stdin_file(guest_ends.front()); failed != 0) return failed;
  if (spawn.uses_bootstrap) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return errno;
    bootstrap_.reset(ends[0]);
    fcntl(bootstrap_.get(), F_SETFL, O_NONBLOCK);
    guest_ends.emplace_back(ends[1]);
  }
  if (waiting) return waiting->resume(spawn, guest_ends, pid_);
  return start_program(spawn, guest_ends, pid_);
}

std::optional<wire::Fault> Process::run_cell(std::string_view cell, Kernel& kernel) {
  std::array<Fd, 4> guest_ends;
  if (settings_.cpu_micros > 0) earlier_cpu_micros_ = cpu_micros_of(kernel.pid());
  return start_in(kernel, cell, guest_ends);
}

std::optional<wire::Fault> Process::run_fork(Kernel& kernel) {
  std::array<Fd, 3> guest_ends;
  is_fork_ = true;
  return start_in(kernel, with_nul_after_each(settings_.args), guest_ends);
}

std::optional<wire::Fault> Process::start_in(Kernel& kernel, std::string_view settings,
                                             std::span<Fd> guest_ends) {
  int error = kernel.is_idle() ? streams_.open(guest_ends) : EBUSY;
  if (error == 0) error = open_stdin_file(guest_ends.front());
  if (error != 0) return wire::Fault{.is_program = true, .name = "the cell", .error = error};
  is_cell_ = true;
  pid_ = kernel.pid();
  announce_start();
  kernel.run(settings, code_, guest_ends);
  // Swapping frees the memory, which clearing would not.
  std::string().swap(code_);
  return std::nullopt;
}

std::optional<wire::Fault> Process::run_in_node(const wire::Spawn& spawn,
                                                std::shared_ptr<NodeKernel> node) {
  int error = node->kernel().pid() == 0 ? node->start(spawn) : 0;
  if (error == 0) error = node->lend_to(streams_);
  if (error != 0)
    return wire::Fault{.is_program = true, .name = spawn.argv.front(), .error = error};
  node_ = std::move(node);
  is_cell_ = true;
  awaits_input_ = true;
  pid_ = node_->kernel().pid();
  earlier_cpu_micros_ = cpu_micros_of(pid_);
  announce_start();
  return std::nullopt;
}

void Process::hear_node() {
  const std::optional<wire::CellEnd> end = node_->kernel().serve();
  if (end && !has_ended_) mark_ended(end->exit);
}

void Process::relay() {
  streams_.relay_buffers();
  if (has_ended_) return;
  if (tool_calls_) tool_calls_->relay(streams_);
  if (awaits_input_ && streams_.is_input_closed()) {
    awaits_input_ = false;
    node_->run(code_);
  }
}

void Process::answer_tool_call(wire::ToolAnswer answer) {
  if (tool_calls_) tool_calls_->answer(std::move(answer));
}

void Process::read_from_bootstrap() {
  char answer = 0;
  if (read(bootstrap_.get(), &answer, 1) != 1) {
    bootstrap_.reset();
    return;
  }
  bootstrap_is_waiting_ = true;
  earlier_cpu_micros_ = cpu_micros_of(pid_);
  if (!has_begun_) {
    const wire::Ready ready{memory_of(pid_), answer == ready_without_bytecode};
    replies_.send(Type::ready, wire::encode(ready));
  }
  release_bootstrap();
}

// Lets a waiting interpreter go on, once both it and the workspace are ready.
void Process::release_bootstrap() {
  if (!bootstrap_is_waiting_ || !has_begun_) return;
  announce_start();
  const char tools_flag = settings_.offers_tools ? 't' : '-';
  write_all(bootstrap_.get(), tools_flag + with_nul_after_each(settings_.args));
  bootstrap_.reset();
  bootstrap_is_waiting_ = false;
}

void Process::signal(int number) {
  if (!is_running()) return;
  if (awaits_input_ && number != SIGKILL) {
    mark_ended({.code = interrupted});
    return;
  }
  if (number == SIGKILL) was_killed_ = true;
  if (number == SIGKILL && settings_.ends_all) {
    kill_all();
  } else if (number == SIGKILL || settings_.signals_group) {
    signal_group(pid_, number);
  } else {
    kill(pid_, number);
  }
}

void Process::watch(PollSet& polls) {
  if (has_ended_) return;
  streams_.watch(polls);
  if (tool_calls_) tool_calls_->watch(polls);
  if (node_) {
    const pollfd socket = node_->kernel().watch();
    polls.add(socket.fd, socket.events, [this] { hear_node(); });
  }
  if (is_metered()) polls.wake_within(cpu_check_interval);
  if (!bootstrap_is_waiting_)
    polls.add(bootstrap_.get(), POLLIN, [this] { read_from_bootstrap(); });
}

bool Process::is_metered() const {
  return is_running() && settings_.cpu_micros > 0 && !passed_cpu_limit_ && !bootstrap_;
}

void Process::check_cpu_time(const Kernel& kernel) {
  const pid_t worker = is_fork_ ? kernel.child() : pid_;
  if (!is_metered() || worker == 0) return;
  const wire::Number used = cpu_micros_of(worker) - earlier_cpu_micros_;
  passed_cpu_limit_ = used > settings_.cpu_micros + cpu_margin_micros;
  if (!passed_cpu_limit_) return;
  if (is_cell_ && !is_fork_) {
    // Killing would end the session's kernel, so the host interrupts the cell instead.
    replies_.send(Type::cpu_limit);
  } else {
    signal(SIGKILL);
  }
}

void Process::become_kernel(OutputSink& sink) {
  streams_.close(sink);
  replies_.send(Type::ready, wire::encode(wire::Ready{memory_of(pid_)}));
}

void Process::add_usage(const wire::Exit& other) {
  exit_.cpu_micros += other.cpu_micros;
  exit_.peak_memory = std::max(exit_.peak_memory, other.peak_memory);
}

void Process::mark_ended(const wire::Exit& exit) {
  has_ended_ = true;
  exit_.code = exit.code;
  exit_.signal = exit.signal;
  add_usage(exit);
}

void Process::send_exit(bool memory_kill) {
  if (node_) node_->take_back();
  // Python's kernel reports only the cell's own time.
  if (!is_cell_ || node_) exit_.cpu_micros -= std::min(exit_.cpu_micros, earlier_cpu_micros_);
  exit_.memory_kill = memory_kill;
  replies_.send(Type::exit, wire::encode(exit_));
  if (changes_) changes_->send(replies_, settings_.changes_limit);
}

}  // namespace mayfly::supervisor
