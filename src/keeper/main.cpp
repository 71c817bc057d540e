// The keeper is the parent of one sandbox's runtime, on the host. It does for a sandbox what the
// Docker daemon does for a container. When mayfly closes the lifeline or dies, or the sandbox's
// lifetime ends, the keeper kills every process and removes everything that was made. It exits with
// 0 only if nothing is left.
//
// Usage: keeper FOLDER
// Its standard streams are the sandbox's. wire/keeper_protocol.hpp describes its other descriptors.

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <array>
#include <chrono>
#include <utility>

#include "base/kernel_files.hpp"
#include "base/require.hpp"
#include "keeper/clean_up.hpp"
#include "keeper/start.hpp"
#include "wire/frames.hpp"

namespace mayfly::keeper {
namespace {

constexpr int poll_interval_ms = 5000;

// No signal may end the keeper, because a service manager sends SIGTERM to keepers too, while
// mayfly is still draining. Returns a descriptor from which the blocked signals can be read.
Fd block_all_signals() {
  sigset_t signals;
  sigfillset(&signals);
  sigprocmask(SIG_SETMASK, &signals, nullptr);
  return Fd(signalfd(-1, &signals, SFD_CLOEXEC));
}

// Closes the keeper's copies of the sandbox's streams, so that they end when the sandbox does.
void release_standard_streams() {
  const Fd null(open("/dev/null", O_RDWR | O_CLOEXEC));
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(null.get(), fd);
}

class Keeper {
 public:
  explicit Keeper(wire::Leftovers leftovers) : leftovers_(std::move(leftovers)) {}

  // Returns whether the sandbox was removed completely.
  bool run(const std::string& folder) {
    wait_for_end();
    if (runtime_ != 0) kill(-runtime_, SIGKILL);
    return clean_up(folder, leftovers_);
  }

 private:
  // Serves the host until it closes the lifeline, or the sandbox's lifetime ends.
  void wait_for_end() {
    using Clock = std::chrono::steady_clock;
    const auto deadline = Clock::now() + std::chrono::seconds(leftovers_.lifetime_seconds);
    bool host_connected = true;
    while (host_connected && Clock::now() < deadline) {
      std::array watched{pollfd{wire::lifeline_fd, POLLIN, 0}, pollfd{signals_.get(), POLLIN, 0}};
      if (poll(watched.data(), watched.size(), poll_interval_ms) <= 0) continue;
      if (watched[0].revents != 0) host_connected = read_from_host();
      if (watched[1].revents != 0) handle_signal();
    }
  }

  // Returns false once the host has closed the lifeline.
  bool read_from_host() {
    std::array<char, 16384> bytes;
    const ssize_t count = read(wire::lifeline_fd, bytes.data(), bytes.size());
    if (count <= 0) return false;
    frames_.feed({bytes.data(), static_cast<std::size_t>(count)});
    while (const auto frame = frames_.next()) {
      if (frame->type == wire::Type::done) leftovers_.commands.clear();
      const auto command = wire::decode<wire::Start>(frame->payload);
      if (!command) continue;
      runtime_ = start(*command);
      release_standard_streams();
    }
    return true;
  }

  // Discards one signal, and reaps the children that have exited.
  void handle_signal() {
    signalfd_siginfo signal{};
    if (read(signals_.get(), &signal, sizeof signal) != sizeof signal) return;
    while (true) {
      const pid_t pid = waitpid(-1, nullptr, WNOHANG | __WALL);
      if (pid <= 0) return;
      if (pid == runtime_) runtime_ = 0;
    }
  }

  wire::Leftovers leftovers_;
  Fd signals_ = block_all_signals();
  wire::FrameReader frames_{wire::max_host_frame};
  pid_t runtime_ = 0;  // It is 0 before the runtime starts, and after it has exited.
};

}  // namespace
}  // namespace mayfly::keeper

int main(int argc, char** argv) {
  using namespace mayfly;
  require(argc == 2 && chdir(argv[1]) == 0, "enter the sandbox's folder");
  for (const int fd : {wire::lifeline_fd, wire::lock_fd}) fcntl(fd, F_SETFD, FD_CLOEXEC);
  // If the runtime detaches, the keeper adopts the sandbox's processes, not the host's init.
  prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);
  auto leftovers = wire::decode<wire::Leftovers>(read_small_file(wire::leftovers_file));
  keeper::Keeper sandbox_keeper(leftovers.value_or(wire::Leftovers{}));
  const bool removed = sandbox_keeper.run(argv[1]);
  return removed ? 0 : 1;
}
