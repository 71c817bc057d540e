#include "backend/local/keeper.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <array>
#include <filesystem>

#include "backend/common/guest_files.hpp"
#include "backend/local/process.hpp"
#include "base/crypto.hpp"
#include "base/fail.hpp"
#include "base/files.hpp"
#include "wire/frames.hpp"

namespace mayfly {

EmbeddedFiles keeper_files();

namespace local {
namespace {

namespace fs = std::filesystem;

Expected<void> write_programs(const std::string& folder) {
  for (const EmbeddedFile& file : guest_files()) {
    const fs::path inner = "layer" + std::string(wire::volume_path) + "/" + std::string(file.name);
    fs::path path = folder;
    for (const fs::path& part : inner.parent_path()) {
      path /= part;
      // The guest reads them, whatever our umask is.
      if (mkdir(path.c_str(), 0755) == 0) chmod(path.c_str(), 0755);
    }
    if (auto made = create_file(folder / inner, file.content, 0755); !made) return made;
  }
  return create_file(folder + "/keeper", keeper_files().front().content, 0700);
}

bool connect_pair(Fd& ours, Fd& theirs) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return false;
  ours.reset(ends[0]);
  theirs.reset(ends[1]);
  return true;
}

void send_frame(const Fd& socket, wire::Type type, std::string_view payload = {}) {
  std::string frame;
  wire::append_frame(frame, type, payload);
  while (send(socket.get(), frame.data(), frame.size(), MSG_NOSIGNAL) < 0 && errno == EINTR) {
  }
}

}  // namespace

Expected<cache::LockedFolder> install_programs() {
  std::string digests(keeper_files().front().sha256);
  for (const EmbeddedFile& file : guest_files()) digests.append(file.name).append(file.sha256);
  return cache::find_or_fill("programs", sha256(digests).substr(0, 24), write_programs);
}

Expected<std::unique_ptr<Keeper>> Keeper::spawn(const cache::LockedFolder& programs,
                                                const cache::LockedFolder& folder,
                                                Streams& streams) {
  Fd lifeline;
  // Sockets, unlike pipes, raise no SIGPIPE here and cannot be opened again through /proc there.
  std::array<Fd, 3> theirs;
  if (!connect_pair(streams.output, theirs[0]) || !connect_pair(streams.errors, theirs[1]) ||
      !connect_pair(lifeline, theirs[2])) {
    return fail_for_now("start_failed", "cannot make a sandbox's streams: " + errno_text(errno),
                        "Raise this process's limit on open files.");
  }
  for (const Fd* ours : {&streams.output, &streams.errors}) fcntl(ours->get(), F_SETFL, O_NONBLOCK);
  static_assert(wire::lifeline_fd == 3 && wire::lock_fd == 4);
  return local::spawn({programs.path + "/keeper", folder.path},
                      {theirs[0].get(), theirs[0].get(), theirs[1].get(), theirs[2].get(),
                       folder.lock.get()})
      .map(
          [&](pid_t pid) { return std::unique_ptr<Keeper>(new Keeper(pid, std::move(lifeline))); });
}

void Keeper::start(const wire::Start& order) {
  send_frame(lifeline_, wire::Type::spawn, wire::encode(order));
}

void Keeper::skip_commands() { send_frame(lifeline_, wire::Type::done); }

bool Keeper::finish() {
  if (pid_ == 0) return true;
  // Closing would not do, if the program has forked since.
  shutdown(lifeline_.get(), SHUT_WR);
  return wait_for(std::exchange(pid_, 0));
}

Expected<std::vector<std::string>> sweep_sandboxes() {
  const auto folder = cache::folder("sandboxes");
  if (!folder) return failure(folder);
  Expected<std::vector<std::string>> removed;
  for (const std::string& path : cache::entries(*folder)) {
    const cache::LockedFolder abandoned = cache::try_lock_exclusive(path);
    if (!abandoned.lock) continue;
    Streams unused;
    const auto keeper = install_programs().and_then([&](const cache::LockedFolder& programs) {
      return Keeper::spawn(programs, abandoned, unused);
    });
    if (!keeper) return failure(keeper);
    const std::string name = fs::path(path).filename();
    // One that will not go must not shield the rest.
    if (!(*keeper)->finish()) {
      removed = fail_for_now("engine_error", "cannot remove the sandbox " + name,
                             "Look for a process of its cgroup that the kernel does not let go.");
    }
    if (removed) removed->push_back(name);
  }
  return removed;
}

}  // namespace local
}  // namespace mayfly
