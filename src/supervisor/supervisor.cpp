#include "supervisor/supervisor.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/kernel_files.hpp"
#include "supervisor/deadline.hpp"
#include "supervisor/describe.hpp"
#include "supervisor/file_access.hpp"
#include "supervisor/freeze.hpp"
#include "supervisor/incoming_file.hpp"
#include "supervisor/ipc.hpp"
#include "supervisor/link.hpp"
#include "supervisor/listeners.hpp"
#include "supervisor/process_table.hpp"
#include "supervisor/resolver.hpp"
#include "supervisor/scratch.hpp"
#include "supervisor/survey.hpp"
#include "supervisor/watchers.hpp"
#include "supervisor/workspace_news.hpp"
#include "wire/tunnels.hpp"

namespace mayfly::supervisor {
namespace {

using wire::Frame;
using wire::Type;

// The host sends nothing malformed, so the supervisor exits if a frame does not decode.
template <class Message>
Message message_in(const Frame& frame) {
  auto message = wire::decode<Message>(frame.payload);
  if (!message) _exit(1);
  return std::move(*message);
}

wire::Number count_in(const Frame& frame) { return message_in<wire::Count>(frame).count; }

class Supervisor {
 public:
  [[noreturn]] void run(std::optional<WaitingInterpreter> interpreter) {
    if (interpreter) {
      hello_.fork_differences = interpreter->differences;
      processes_.adopt(std::move(*interpreter));
    }
    send_hello();
    while (true) {
      link_.flush();
      serve_ready_descriptors();
      processes_.advance();
    }
  }

 private:
  void send_hello() {
    const bool has_loopback = std::ranges::count(hello_.interfaces, "lo") == 1;
    const bool name_resolves =
        resolver_.fd() >= 0 || read_small_file("/etc/hosts").find("localhost") != std::string::npos;
    hello_.localhost = has_loopback && name_resolves;
    hello_.hides_message_queues = !sees_message_queues();
    link_.send({Type::hello, wire::sandbox_id, wire::encode(hello_)});
  }

  void serve_ready_descriptors() {
    PollSet polls;
    processes_.watch(polls);
    polls.add(ended_children_.get(), POLLIN, [this] { reap(); });
    polls.add(resolver_.fd(), POLLIN, [this] { resolver_.answer_one(); });
    watchers_.add_to(polls);
    if (tunnels_.size() < wire::max_tunnels) {
      polls.add(proxy_listener_.get(), POLLIN, [this] { accept_tunnel(); });
    }
    // The host comes last, because its frames can drop a process that has a handler above.
    polls.add(STDIN_FILENO, POLLIN, [this] { read_from_host(); });
    tunnels_.watch(polls.descriptors());

    const int timeout = tunnels_.has_pending_work() ? 0 : polls.timeout();
    if (poll(polls.descriptors().data(), polls.descriptors().size(), timeout) < 0) {
      // Any other error would come again, as it does after a guest lowers our descriptor limit.
      if (errno != EINTR) _exit(1);
      return;
    }
    tunnels_.serve(polls.without_handler());
    polls.dispatch();
  }

  void reap() {
    signalfd_siginfo ignored{};
    if (read(ended_children_.get(), &ignored, sizeof ignored) > 0) processes_.reap();
  }

  void accept_tunnel() {
    if (Fd client = accept_from(proxy_listener_)) tunnels_.open(std::move(client));
  }

  void read_from_host() {
    const ssize_t count = read(STDIN_FILENO, buffer_.data(), buffer_.size());
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) return;
    if (count <= 0) _exit(0);
    frames_.feed({buffer_.data(), static_cast<std::size_t>(count)});
    while (const auto frame = frames_.next()) receive(*frame);
    if (frames_.broken()) _exit(1);
  }

  void receive(const Frame& frame) {
    if (wire::Tunnels::handles(frame.type)) {
      if (!tunnels_.receive(frame)) _exit(1);
    } else if (frame.id == wire::sandbox_id) {
      receive_for_sandbox(frame);
    } else if (frame.type == Type::forget) {
      forget(frame.id);
      faulted_.erase(frame.id);
    } else if (!faulted_.contains(frame.id)) {
      if (const auto fault = receive_for_id(frame)) report(frame.id, *fault);
    }
  }

  void receive_for_sandbox(const Frame& frame) {
    switch (frame.type) {
      case Type::listen:
        proxy_listener_ = listen_on_loopback(count_in(frame));
        break;
      case Type::expire:
        exit_within(count_in(frame));
        break;
      case Type::withdraw:
        incoming_.withdraw_temporary();
        break;
      default:
        _exit(1);
    }
  }

  std::optional<wire::Fault> receive_for_id(const Frame& frame) {
    if (freeze_.refuses(frame)) return wire::Fault{.name = "", .error = EBUSY};
    switch (frame.type) {
      case Type::file:
        return receive_file(frame.id, message_in<wire::FileHeader>(frame));
      case Type::file_data:
        return file_fault(incoming_.append(frame.payload));
      case Type::access:
        return serve_file_request(frame.id, message_in<wire::Access>(frame));
      case Type::spawn:
        return processes_.spawn(frame.id, message_in<wire::Spawn>(frame));
      case Type::cell:
        return processes_.find_or_add(frame.id).run_cell(frame.payload, processes_.kernel());
      case Type::fork:
        return processes_.find_or_add(frame.id).run_fork(processes_.kernel());
      case Type::begin:
        processes_.begin(frame.id, message_in<wire::Begin>(frame));
        return std::nullopt;
      case Type::code:
        processes_.find_or_add(frame.id).add_code(frame.payload);
        return std::nullopt;
      default:
        // The host may have sent the frame before it learnt that the process has ended.
        if (Process* process = processes_.find(frame.id)) receive_for_process(*process, frame);
        return std::nullopt;
    }
  }

  static void receive_for_process(Process& process, const Frame& frame) {
    switch (frame.type) {
      case Type::input:
        process.streams().add_input(frame.payload);
        break;
      case Type::input_end:
        process.streams().end_input();
        break;
      case Type::output_taken:
        process.streams().add_credit(static_cast<std::size_t>(count_in(frame)));
        break;
      case Type::signal:
        process.signal(static_cast<int>(count_in(frame)));
        break;
      case Type::tool_answer:
        process.answer_tool_call(message_in<wire::ToolAnswer>(frame));
        break;
      case Type::resize:
        process.streams().resize(message_in<wire::TerminalSize>(frame));
        break;
      default:
        _exit(1);
    }
  }

  std::optional<wire::Fault> receive_file(wire::Id id, const wire::FileHeader& header) {
    watchers_.expect_upload(header);
    return file_fault(incoming_.create(id, header));
  }

  std::optional<wire::Fault> serve_file_request(wire::Id id, const wire::Access& access) {
    if (Watchers::handles(access)) return watchers_.serve(id, access);
    if (access.kind == wire::Access::describe) return describe(access, {link_, id});
    if (access.kind == wire::Access::get_news) {
      news_.send({link_, id}, access.limit);
      return std::nullopt;
    }
    if (Freeze::handles(access)) {
      freeze_.serve(access, {link_, id});
      return std::nullopt;
    }
    if (access.kind == wire::Access::get_usage) {
      link_.send({Type::usage, id, wire::encode(wire::Usage{bytes_in_scratch_folders()})});
      return std::nullopt;
    }
    if (access.kind == wire::Access::restore) news_.mark_as_sent();
    if (access.kind == wire::Access::reset) {
      processes_.end_all_but_template();
      incoming_.withdraw_temporary();
      processes_.advance();
    }
    const int error = access_files(access, {link_, id});
    if (error == 0) return std::nullopt;
    return wire::Fault{.name = access.path, .error = error};
  }

  [[nodiscard]] std::optional<wire::Fault> file_fault(int error) const {
    if (error == 0) return std::nullopt;
    return wire::Fault{.name = incoming_.path(), .error = error};
  }

  void forget(wire::Id id) {
    processes_.forget(id);
    incoming_.abandon(id);
    watchers_.forget(id);
  }

  // Further frames with this id may be on their way. They are ignored until the host's `forget`.
  void report(wire::Id id, const wire::Fault& fault) {
    link_.send({Type::fault, id, wire::encode(fault)});
    faulted_.insert(id);
    forget(id);
  }

  // This comes first, so that descriptor 3 is taken and none of the guest's pipes gets that number.
  Fd ended_children_ = block_signals_and_watch_children();
  Link link_;
  wire::FrameReader frames_{wire::max_host_frame};
  Resolver resolver_;
  wire::Hello hello_ = inspect_confinement();
  Fd proxy_listener_;
  wire::Tunnels tunnels_{[this](const Frame& frame) { link_.send(frame); }};
  Freeze freeze_;
  IncomingFile incoming_;
  WorkspaceNews news_;
  Watchers watchers_{link_};
  ProcessTable processes_{link_, !hello_.gvisor};
  std::set<wire::Id> faulted_;
  std::array<char, wire::chunk_size> buffer_{};
};

}  // namespace

void supervise(wire::Number lifetime_seconds, std::optional<WaitingInterpreter> interpreter) {
  // The guest has the same uid, so it could otherwise open /proc/1/fd and /proc/1/mem.
  prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
  exit_within(lifetime_seconds);
  Supervisor().run(std::move(interpreter));
}

}  // namespace mayfly::supervisor
