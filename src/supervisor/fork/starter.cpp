#include "supervisor/fork/starter.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <map>
#include <string>
#include <vector>

#include "base/kernel_files.hpp"
#include "base/require.hpp"
#include "supervisor/confine.hpp"
#include "supervisor/deadline.hpp"
#include "supervisor/fork/host_files.hpp"
#include "supervisor/fork/new_sandbox.hpp"
#include "supervisor/fork/stage.hpp"
#include "supervisor/rights.hpp"
#include "wire/descriptor_message.hpp"
#include "wire/fork_protocol.hpp"

namespace mayfly::supervisor {
namespace {

// The kernel can keep a cgroup busy for a moment after its last process has been reaped.
constexpr int removal_retry_ms = 5;

// Libraries notice a fork by a changed process id, so a template gets one that few guests reach.
constexpr const char* last_id_before_template = "30000";

class Starter {
 public:
  Starter(wire::Texts cgroup_parents, HostFiles host)
      : cgroup_parents_(std::move(cgroup_parents)), host_(std::move(host)) {
    require(watch(STDIN_FILENO, EPOLLIN), "watch the host");
    require(watch(ended_children_.get(), EPOLLIN), "watch the sandboxes");
  }

  [[noreturn]] void run() {
    std::array<epoll_event, 64> events{};
    while (true) {
      const int timeout = released_.empty() ? -1 : removal_retry_ms;
      const int count = epoll_wait(epoll_.get(), events.data(), events.size(), timeout);
      for (int index = 0; index < count; ++index) serve(events.at(index).data.fd);
      std::erase_if(released_, [this](const Sandbox& sandbox) { return remove(sandbox); });
    }
  }

 private:
  struct Sandbox {
    std::string name;
    pid_t pid = 0;
    Fd lifeline;  // This is a copy of the sandbox's error stream.
  };

  [[nodiscard]] bool watch(int fd, std::uint32_t events) const {
    epoll_event event{.events = events, .data = {.fd = fd}};
    return epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event) == 0;
  }

  void serve(int fd) {
    if (fd == STDIN_FILENO) {
      start_next();
    } else if (fd == ended_children_.get()) {
      reap();
    } else {
      release(fd);
    }
  }

  void start_next() {
    wire::SandboxName name{};
    wire::DescriptorMessage message(name.data(), name.size());
    if (recvmsg(STDIN_FILENO, message.get(), MSG_WAITALL) != std::ssize(name)) _exit(0);
    name.back() = '\0';
    std::vector<Fd> streams;
    for (const int number : message.received()) streams.emplace_back(number);
    // This process is out of descriptors. The host sees the sandbox's stream end.
    if (streams.size() < 2 || (message.get()->msg_flags & MSG_CTRUNC) != 0) return;

    const int errors = streams[1].get();
    const pid_t pid = watch(errors, EPOLLRDHUP) ? fork_sandbox(name.data(), streams) : -1;
    if (pid < 0) {
      write_all(errors, std::string("cannot fork a sandbox: ") + strerrordesc_np(errno) + "\n");
    } else {
      running_[pid] = errors;
    }
    leased_[errors] = {name.data(), std::max(pid, 0), std::move(streams[1])};
  }

  // The third stream, if any, is a template's socket.
  pid_t fork_sandbox(const std::string& name, const std::vector<Fd>& streams) const {
    // A template enters the PID namespaces of the sandboxes, which must therefore lie below its
    // own.
    const bool is_template = name.starts_with(wire::template_name_prefix);
    if (is_template) write_small_file("/proc/sys/kernel/ns_last_pid", last_id_before_template);
    const unsigned long flags = SIGCHLD | (is_template ? 0 : CLONE_NEWPID);
    const auto pid = static_cast<pid_t>(syscall(SYS_clone, flags, 0, 0, 0, 0));
    if (pid != 0) return pid;
    become_sandbox({.cgroups = cgroups_of(name),
                    .is_template = is_template,
                    .frames = streams[0].get(),
                    .errors = streams[1].get(),
                    .template_socket = streams.size() > 2 ? streams[2].get() : -1,
                    .host_root = host_.root()});
  }

  [[nodiscard]] wire::Texts cgroups_of(const std::string& name) const {
    wire::Texts folders;
    for (const std::string& parent : cgroup_parents_) {
      folders.emplace_back(parent).append("/").append(name);
    }
    return folders;
  }

  void reap() {
    signalfd_siginfo ignored{};
    if (read(ended_children_.get(), &ignored, sizeof ignored) <= 0) return;
    while (true) {
      const pid_t pid = waitpid(-1, nullptr, WNOHANG | __WALL);
      if (pid <= 0) return;
      running_.erase(pid);
    }
  }

  void release(int lifeline) {
    epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, lifeline, nullptr);
    auto entry = leased_.extract(lifeline);
    if (!entry) return;
    if (is_running(entry.mapped())) kill(entry.mapped().pid, SIGKILL);
    released_.push_back(std::move(entry.mapped()));
  }

  // The process id of a sandbox that has ended may have gone to a newer one.
  [[nodiscard]] bool is_running(const Sandbox& sandbox) const {
    const auto found = running_.find(sandbox.pid);
    return found != running_.end() && found->second == sandbox.lifeline.get();
  }

  // Returns whether nothing is left of the sandbox.
  [[nodiscard]] bool remove(const Sandbox& sandbox) const {
    if (is_running(sandbox)) return false;
    bool is_gone = true;
    for (const std::string& cgroup : cgroups_of(sandbox.name)) {
      if (host_.remove_folder(cgroup)) continue;
      // A template is no PID 1, so the processes that its imports have started outlive it.
      kill_listed(host_.open(cgroup + "/cgroup.procs", O_RDONLY));
      is_gone = false;
    }
    return is_gone;
  }

  const wire::Texts cgroup_parents_;
  const HostFiles host_;
  Fd epoll_{epoll_create1(EPOLL_CLOEXEC)};
  Fd ended_children_ = block_signals_and_watch_children();
  std::map<int, Sandbox> leased_;  // The keys are the lifelines.
  std::map<pid_t, int> running_;   // This gives the lifeline of each child that is not yet reaped.
  std::vector<Sandbox> released_;
};

// The starter keeps a descriptor for each sandbox.
void allow_most_descriptors() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

void run_starter() {
  auto settings = read_message<wire::StarterSettings>();
  HostFiles host;
  fork_into_stage(settings);
  allow_most_descriptors();

  // The capabilities that the starter holds are not affected by these, and its forks inherit both.
  set_capabilities(held_capabilities(), wire::template_capabilities);
  restrict_bounding_set(static_cast<std::uint64_t>(settings.capabilities));
  load_filter(settings.filter);

  Starter starter(std::move(settings.cgroup_parents), std::move(host));
  require(write_all(STDOUT_FILENO, "r"), "answer the host");
  starter.run();
}

}  // namespace mayfly::supervisor
