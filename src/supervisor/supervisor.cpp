#include "supervisor/supervisor.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/kernel_files.hpp"
#include "supervisor/deadline.hpp"
#include "supervisor/file_access.hpp"
#include "supervisor/incoming_file.hpp"
#include "supervisor/kernel.hpp"
#include "supervisor/link.hpp"
#include "supervisor/listeners.hpp"
#include "supervisor/process.hpp"
#include "supervisor/resolver.hpp"
#include "supervisor/streams.hpp"
#include "supervisor/survey.hpp"
#include "supervisor/workspace.hpp"
#include "wire/tunnels.hpp"

namespace mayfly::supervisor {
namespace {

using wire::Type;

// The two clocks differ a little, and the one in the exit must show that the limit was passed.
constexpr wire::Number cpu_slack = 30'000;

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
  enum Watched { control, python, kernel, children, resolver, proxy, host, fixed_count };

  void step() {
    const auto readable = [](int fd) { return pollfd{fd, POLLIN, 0}; };
    std::vector watched{readable(ready_ ? -1 : control_.get()),
                        readable(python_.get()),
                        kernel_.watch(),
                        readable(children_.get()),
                        readable(resolver_.fd()),
                        readable(tunnels_.size() < wire::max_tunnels ? proxy_.get() : -1),
                        readable(STDIN_FILENO)};
    tunnels_.watch(watched);
    const std::size_t streams_start = watched.size();
    streams_.watch(watched);
    const bool metered = begin_ && begin_->cpu_micros > 0 && program_ != 0;
    if (poll(watched.data(), watched.size(), tunnels_.overdue() ? 0 : metered ? 20 : -1) < 0) {
      // Any other error would come again, as after a guest has lowered our descriptor limit.
      if (errno != EINTR) _exit(1);
      return;
    }
    tunnels_.serve(std::span(watched).subspan(fixed_count, tunnels_.size()));
    streams_.serve(std::span(watched).subspan(streams_start));
    if (watched[control].revents != 0) hear_bootstrap();
    if (watched[python].revents != 0) hear_python();
    if (watched[kernel].revents != 0) finish(kernel_.serve());
    if (watched[children].revents != 0 &&
        read(children_.get(), buffer_.data(), sizeof(signalfd_siginfo)) > 0) {
      reap(false);
    }
    if (watched[resolver].revents != 0) resolver_.answer_one();
    if (Fd client = watched[proxy].revents != 0 ? accept_from(proxy_) : Fd())
      tunnels_.open(std::move(client));
    if (watched[host].revents != 0) hear_host();
    if (metered && program_ != 0 &&
        cpu_micros_of(program_) - startup_cpu_ > begin_->cpu_micros + cpu_slack)
      reap(true);
  }

  void hear_bootstrap() {
    ready_ = read(control_.get(), buffer_.data(), 1) == 1;
    if (!ready_) return control_.reset();
    startup_cpu_ = cpu_micros_of(program_);
    const bool lacks_bytecode = buffer_[0] == 's';
    if (!keep_)
      link_.send(Type::ready, wire::encode(wire::Ready{memory_of(program_), lacks_bytecode}));
    release();
  }

  // A guest that can write to our stream could forge any later frame, but not take this one back.
  void announce_start() {
    if (std::exchange(started_, true)) return;
    link_.send(Type::started);
    link_.flush();
  }

  // Lets a waiting interpreter go on, once both it and the workspace are ready.
  void release() {
    if (!ready_ || !begin_ || !control_) return;
    std::string arguments;
    for (const std::string& argument : begin_->args) arguments.append(argument).append(1, '\0');
    announce_start();
    write_all(control_.get(), arguments);
    control_.reset();
  }

  void hear_python() {
    Fd socket = accept_from(python_);
    if (!socket || program_ == 0) return;
    if (!keep_ || !keep_->kernel || kernel_.pid() != 0)
      return streams_.report_from(std::move(socket));
    kernel_.adopt(program_, std::move(socket));
    forget_program();
    link_.send(Type::ready, wire::encode(wire::Ready{memory_of(kernel_.pid())}));
  }

  void reap(bool force) {
    if (keep_) {
      const auto exit = reap_one(program_, kernel_.pid(), force && program_ != 0);
      if (exit && program_ == 0 && !kernel_.busy()) _exit(1);
      finish(exit);
    } else if (program_ != 0) {
      finish(reap_all(program_, force));
    }
  }

  void finish(std::optional<wire::Exit> exit) {
    if (!exit) return;
    // It may have reported and ended between two polls.
    if (program_ != 0 && !(keep_ && keep_->kernel)) hear_python();
    exit->cpu_micros = std::max<wire::Number>(exit->cpu_micros - startup_cpu_, 0);
    exit->memory_kill = !gvisor_ && cgroup_saw_memory_kill();
    forget_program();
    link_.send(Type::exit, wire::encode(*exit));
    if (begin_) workspace_.send_changes(link_, begin_->file_limit);
    if (begin_ || exit->code != 0 || exit->signal != 0) incoming_.withdraw_temporary();
    link_.flush();
    if (exit->kernel_ended) kernel_ = {};
  }

  void forget_program() {
    streams_.close();
    control_.reset();
    program_ = 0;
    ready_ = false;
    startup_cpu_ = 0;
  }

  void hear_host() {
    const ssize_t count = read(STDIN_FILENO, buffer_.data(), buffer_.size());
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) return;
    if (count <= 0) _exit(0);
    frames_.feed({buffer_.data(), static_cast<std::size_t>(count)});
    while (const auto frame = frames_.next()) {
      if (wire::Tunnels::handles(frame->type)) {
        if (!tunnels_.take(*frame)) _exit(1);
      } else if (!faulted_ || frame->type == Type::restart) {
        obey(*frame);
      }
    }
    if (frames_.broken()) _exit(1);
  }

  void obey(const wire::Frame& frame) {
    switch (frame.type) {
      case Type::file:
        return check_write(
            incoming_.create(expect<wire::FileHeader>(frame.payload), keep_.has_value()));
      case Type::file_data:
        return check_write(incoming_.append(frame.payload));
      case Type::spawn:
        return spawn(expect<wire::Spawn>(frame.payload));
      case Type::discard:
        std::ignore = reap_all(program_, true);
        return forget_program();
      case Type::begin:
        begin_ = expect<wire::Begin>(frame.payload);
        if (!keep_) exit_within(begin_->deadline_seconds);
        workspace_.snapshot(begin_->code_file);
        return release();
      case Type::input:
        return streams_.add_input(frame.payload);
      case Type::input_end:
        return streams_.end_input();
      case Type::kill:
        return kernel_.busy() ? kernel_.interrupt() : reap(true);
      case Type::listen:
        proxy_ = listen_on_loopback(expect<wire::Count>(frame.payload).count);
        return;
      default:
        return obey_in_session(frame);
    }
  }

  void obey_in_session(const wire::Frame& frame) {
    switch (frame.type) {
      case Type::keep:
        keep_ = expect<wire::Keep>(frame.payload);
        return exit_within(keep_->seconds);
      case Type::restart:
        incoming_.abandon();
        begin_.reset();
        code_.clear();
        faulted_ = false;
        started_ = false;
        return link_.send(Type::restart);
      case Type::code:
        code_ += frame.payload;
        return;
      case Type::cell: {
        std::array<Fd, 4> pipes;
        if (const int error = streams_.open(pipes); error != 0)
          return fault({true, "the cell", error});
        announce_start();
        return kernel_.run(frame.payload, std::exchange(code_, {}), pipes);
      }
      case Type::access: {
        const auto access = expect<wire::Access>(frame.payload);
        if (const int error = access_files(access, link_); error != 0)
          fault({false, access.path, error});
        return;
      }
      default:
        _exit(1);
    }
  }

  void spawn(const wire::Spawn& spawn) {
    // An interpreter that is started ahead of the request can run nothing of the guest's yet.
    if (!started_ && (!spawn.hold || begin_)) {
      if (const int error = check_program(spawn.argv[0], spawn.directory); error != 0)
        return fault({true, spawn.argv[0], error});
      const std::string& next = spawn.next_program;
      if (!next.empty() && !could_be_made(next, spawn.directory)) {
        if (const int error = check_program(next, spawn.directory); error != 0)
          return fault({true, next, error});
      }
      announce_start();
    }
    const int error = start_program(spawn);
    if (error == 0) return;
    if (!started_) return fault({true, spawn.argv[0], error});
    // As a shell would report it.
    link_.send(Type::err, "mayfly: cannot start " + spawn.argv[0].substr(0, wire::max_path) + ": " +
                              std::strerror(error) + "\n");
    finish(wire::Exit{.code = error == ENOENT ? 127 : 126});
  }

  int start_program(const wire::Spawn& spawn) {
    std::array<Fd, 4> theirs;
    if (const int error = streams_.open(std::span(theirs).first(3)); error != 0) return error;
    if (spawn.hold) {
      std::array<int, 2> ends{};
      if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) _exit(1);
      control_.reset(ends[0]);
      theirs[3].reset(ends[1]);
      fcntl(control_.get(), F_SETFL, O_NONBLOCK);
    }
    return start_process(spawn, std::span(theirs).first(spawn.hold ? 4 : 3), program_);
  }

  void check_write(int error) {
    if (error != 0) fault({false, incoming_.path(), error});
  }

  void fault(const wire::Fault& fault) {
    faulted_ = true;
    if (keep_) {
      forget_program();
      incoming_.abandon();
    }
    link_.send(Type::fault, wire::encode(fault));
  }

  // First, so that descriptor 3 is taken and none of the guest's pipes gets that number.
  Fd children_ = take_over_signals();
  Link link_;
  wire::FrameReader frames_{wire::max_host_frame};
  Resolver resolver_;
  Fd python_ = listen_for_python();
  Fd proxy_;
  wire::Tunnels tunnels_{
      [this](Type type, const std::string& payload) { link_.send(type, payload); }};
  IncomingFile incoming_;
  Workspace workspace_;
  Streams streams_{link_};
  pid_t program_ = 0;
  Fd control_;  // to the bootstrap of an interpreter that waits
  Kernel kernel_;
  std::optional<wire::Keep> keep_;
  std::optional<wire::Begin> begin_;
  std::string code_;
  std::array<char, wire::chunk_size> buffer_{};
  wire::Number startup_cpu_ = 0;
  bool gvisor_ = false;
  bool ready_ = false;
  bool started_ = false;  // in a session, for its present step
  bool faulted_ = false;
};

}  // namespace

void supervise() { Supervisor().run(); }

}  // namespace mayfly::supervisor
