// The parent of one sandbox's runtime, on the host. It does for a sandbox what the Docker daemon
// does for a container: once mayfly lets go or dies, or the sandbox's time is up, it kills every
// process and removes all that was made. It exits 0 only if nothing is left.
// Usage: keeper FOLDER, with the sandbox's streams as its own, and the descriptors of keeping.hpp.

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <chrono>

#include "base/kernel_files.hpp"
#include "base/require.hpp"
#include "keeper/clean_up.hpp"
#include "keeper/start.hpp"
#include "wire/frames.hpp"

namespace mayfly::keeper {
namespace {

class Keeper {
 public:
  explicit Keeper(wire::Leftovers leftovers) : leftovers_(std::move(leftovers)) {}

  bool run(const std::string& folder) {
    using Clock = std::chrono::steady_clock;
    const auto end = Clock::now() + std::chrono::seconds(leftovers_.lifetime_seconds);
    for (bool wanted = true; wanted && Clock::now() < end;) {
      std::array watched{pollfd{wire::lifeline_fd, POLLIN, 0}, pollfd{signals_.get(), POLLIN, 0}};
      if (poll(watched.data(), watched.size(), 5000) <= 0) continue;
      if (watched[0].revents != 0) wanted = hear_host();
      if (watched[1].revents != 0) reap();
    }
    if (runtime_ != 0) kill(-runtime_, SIGKILL);
    return clean_up(folder, leftovers_);
  }

 private:
  static Fd take_signals() {
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, nullptr);
    return Fd(signalfd(-1, &signals, SFD_CLOEXEC));
  }

  bool hear_host() {
    std::array<char, 16384> bytes;
    const ssize_t count = read(wire::lifeline_fd, bytes.data(), bytes.size());
    if (count <= 0) return false;
    frames_.feed({bytes.data(), static_cast<std::size_t>(count)});
    while (const auto frame = frames_.next()) {
      if (frame->type == wire::Type::done) leftovers_.commands.clear();
      const auto order = wire::decode<wire::Start>(frame->payload);
      if (!order) continue;
      runtime_ = start(*order);
      // From now on the streams end when the sandbox does.
      const Fd null(open("/dev/null", O_RDWR | O_CLOEXEC));
      for (int fd = 0; fd < 3; ++fd) dup2(null.get(), fd);
    }
    return true;
  }

  // No signal ends it: a service manager sends SIGTERM to keepers too, while mayfly still drains.
  void reap() {
    signalfd_siginfo signal{};
    if (read(signals_.get(), &signal, sizeof signal) != sizeof signal) return;
    for (pid_t pid = 0; (pid = waitpid(-1, nullptr, WNOHANG | __WALL)) > 0;) {
      if (pid == runtime_) runtime_ = 0;
    }
  }

  wire::Leftovers leftovers_;
  Fd signals_ = take_signals();
  wire::FrameReader frames_{wire::max_host_frame};
  pid_t runtime_ = 0;
};

}  // namespace
}  // namespace mayfly::keeper

int main(int argc, char** argv) {
  using namespace mayfly;
  require(argc == 2 && chdir(argv[1]) == 0, "enter the sandbox's folder");
  for (const int fd : {wire::lifeline_fd, wire::lock_fd}) fcntl(fd, F_SETFD, FD_CLOEXEC);
  // A runtime that detaches leaves the sandbox to us, and not to the host's init.
  prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);
  auto leftovers = wire::decode<wire::Leftovers>(read_small_file(wire::leftovers_file));
  return keeper::Keeper(leftovers.value_or(wire::Leftovers{})).run(argv[1]) ? 0 : 1;
}
