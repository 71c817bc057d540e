// PID 1 of every sandbox. It starts the guest, relays its streams and files as frames over stdin
// and stdout, and exits, which ends the sandbox, when the host goes or its deadline passes.
// Usage: supervisor LIFETIME_SECONDS

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <ctime>

#include "guest/link.hpp"
#include "guest/process.hpp"
#include "guest/resolver.hpp"
#include "guest/survey.hpp"
#include "guest/workspace.hpp"

namespace mayfly::guest {
namespace {

using wire::Type;

std::atomic<time_t> deadline;

time_t now_seconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec;
}

void exit_after(wire::Number seconds) {
  deadline = now_seconds() + seconds;
  alarm(static_cast<unsigned>(seconds + 1));
}

// The guest may send any signal. All are blocked but the alarm, which checks the clock.
Fd take_over_signals() {
  struct sigaction action {};
  action.sa_flags = SA_RESTART;
  action.sa_handler = [](int /*signal*/) {
    if (now_seconds() >= deadline) _exit(1);
  };
  sigaction(SIGALRM, &action, nullptr);
  sigset_t signals;
  sigfillset(&signals);
  sigdelset(&signals, SIGALRM);
  sigprocmask(SIG_SETMASK, &signals, nullptr);
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  return Fd(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
}

template <class Message>
Message expect(std::string_view payload) {
  auto message = wire::decode<Message>(payload);
  if (!message) _exit(1);
  return std::move(*message);
}

class Supervisor {
 public:
  [[noreturn]] void run() {
    wire::Hello hello = survey();
    hello.localhost = std::ranges::count(hello.interfaces, "lo") == 1 &&
                      (resolver_.fd() >= 0 ||
                       read_small_file("/etc/hosts").find("localhost") != std::string::npos);
    gvisor_ = hello.gvisor;
    link_.send(Type::hello, wire::encode(hello));
    while (true) {
      link_.flush();
      step();
    }
  }

 private:
  void step() {
    const auto readable = [](int fd) { return pollfd{fd, POLLIN, 0}; };
    std::array watched{readable(process_.out.get()),
                       readable(process_.err.get()),
                       readable(ready_ ? -1 : process_.control.get()),
                       readable(children_.get()),
                       readable(resolver_.fd()),
                       pollfd{input_.empty() ? -1 : process_.in.get(), POLLOUT, 0},
                       readable(STDIN_FILENO)};
    if (poll(watched.data(), watched.size(), -1) <= 0) return;
    const auto& [out, err, control, children, resolver, in, host] = watched;
    if (out.revents != 0) relay(process_.out, Type::out);
    if (err.revents != 0) relay(process_.err, Type::err);
    if (control.revents != 0) hear_bootstrap();
    if (children.revents != 0) hear_children();
    if (resolver.revents != 0) resolver_.answer_one();
    if (in.revents != 0) feed_input();
    if (host.revents != 0) hear_host();
  }

  // Returns whether there may be more to read at once.
  bool relay(Fd& pipe, Type type) {
    const ssize_t count = pipe ? read(pipe.get(), buffer_.data(), buffer_.size()) : -1;
    if (count == 0) pipe.reset();
    if (count > 0) link_.send(type, {buffer_.data(), static_cast<std::size_t>(count)});
    return count > 0;
  }

  void hear_bootstrap() {
    ready_ = read(process_.control.get(), buffer_.data(), 1) == 1;
    if (!ready_) return process_.control.reset();
    const wire::Usage usage = usage_of(process_.pid);
    startup_cpu_ = usage.cpu_micros;
    link_.send(Type::ready, wire::encode(usage));
    release();
  }

  // Lets a waiting interpreter go on, once both it and the workspace are ready.
  void release() {
    if (!ready_ || !begin_ || !process_.control) return;
    std::string arguments;
    for (const std::string& argument : begin_->args) arguments.append(argument).append(1, '\0');
    write_all(process_.control.get(), arguments);
    process_.control.reset();
  }

  void hear_children() {
    if (read(children_.get(), buffer_.data(), sizeof(signalfd_siginfo)) > 0) finish(false);
  }

  void finish(bool force) {
    if (process_.pid == 0) return;
    auto exit = reap(process_.pid, force);
    if (!exit) return;
    while (relay(process_.out, Type::out) || relay(process_.err, Type::err)) {
    }
    exit->cpu_micros = std::max<wire::Number>(exit->cpu_micros - startup_cpu_, 0);
    exit->memory_kill = !gvisor_ && cgroup_saw_memory_kill();
    link_.send(Type::exit, wire::encode(*exit));
    if (begin_) workspace_.send_changes(link_, begin_->file_limit);
    link_.flush();
    forget_process();
  }

  void forget_process() {
    process_ = {};
    ready_ = input_ended_ = false;
    startup_cpu_ = 0;
  }

  void feed_input() {
    if (!input_.empty()) {
      const ssize_t count = write(process_.in.get(), input_.data(), input_.size());
      if (count > 0) {
        input_.erase(0, static_cast<std::size_t>(count));
        if (!input_ended_) link_.send(Type::input_taken, wire::encode(wire::Count{count}));
      } else if (errno != EAGAIN) {
        input_.clear();
      }
    }
    if (input_.empty() && input_ended_) process_.in.reset();
  }

  void hear_host() {
    const ssize_t count = read(STDIN_FILENO, buffer_.data(), buffer_.size());
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) return;
    if (count <= 0) _exit(0);
    frames_.feed({buffer_.data(), static_cast<std::size_t>(count)});
    while (const auto frame = frames_.next()) {
      if (!faulted_) obey(*frame);
    }
    if (frames_.broken()) _exit(1);
  }

  void obey(const wire::Frame& frame) {
    switch (frame.type) {
      case Type::file:
        return check_write(workspace_.create(expect<wire::FileHeader>(frame.payload)));
      case Type::file_data:
        return check_write(workspace_.append(frame.payload));
      case Type::spawn:
        return spawn(expect<wire::Spawn>(frame.payload));
      case Type::discard:
        std::ignore = reap(process_.pid, true);
        return forget_process();
      case Type::begin:
        begin_ = expect<wire::Begin>(frame.payload);
        exit_after(std::min<wire::Number>(begin_->deadline_seconds, deadline - now_seconds()));
        workspace_.snapshot(begin_->code_file);
        return release();
      case Type::input:
        input_ += frame.payload;
        return feed_input();
      case Type::input_end:
        input_ended_ = true;
        return feed_input();
      case Type::kill:
        return finish(true);
      default:
        _exit(1);
    }
  }

  void spawn(const wire::Spawn& spawn) {
    const int error = start_process(spawn, process_);
    if (error != 0) fault({true, spawn.argv[0], error});
  }

  void check_write(int error) {
    if (error != 0) fault({false, workspace_.incoming_path(), error});
  }

  void fault(const wire::Fault& fault) {
    faulted_ = true;
    link_.send(Type::fault, wire::encode(fault));
  }

  // First, so that descriptor 3 is taken and none of the guest's pipes gets that number.
  Fd children_ = take_over_signals();
  Link link_;
  wire::FrameReader frames_{wire::max_host_frame};
  Resolver resolver_;
  Workspace workspace_;
  Process process_;
  std::optional<wire::Begin> begin_;
  std::string input_;
  std::array<char, wire::chunk_size> buffer_{};
  wire::Number startup_cpu_ = 0;
  bool gvisor_ = false;
  bool ready_ = false;
  bool input_ended_ = false;
  bool faulted_ = false;
};

}  // namespace
}  // namespace mayfly::guest

int main(int argc, char** argv) {
  // It kills every process that it can see, which only the first one of a sandbox may do.
  if (getpid() != 1 || argc != 2) {
    mayfly::write_all(STDERR_FILENO, "the supervisor runs only as PID 1 of a sandbox\n");
    return 2;
  }
  // Closes /proc/1/fd and /proc/1/mem to the guest, which has the same uid.
  prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
  mayfly::guest::exit_after(std::strtol(argv[1], nullptr, 10));
  mayfly::guest::Supervisor().run();
}
