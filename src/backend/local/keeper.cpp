#include "backend/local/keeper.hpp"

#include <sys/socket.h>
#include <sys/stat.h>

#include <filesystem>
#include <optional>

#include "backend/common/guest_files.hpp"
#include "backend/local/process.hpp"
#include "base/fail.hpp"
#include "base/files.hpp"
#include "wire/frames.hpp"

namespace mayfly {

/// Returns the keeper's program. The build generates this function.
EmbeddedFiles keeper_files();

namespace local {
namespace {

namespace fs = std::filesystem;

// Makes the folders of a relative path below `top`. The guest reads them, so their mode must not
// depend on mayfly's umask.
void make_readable_folders(fs::path top, const fs::path& relative) {
  for (const fs::path& part : relative) {
    top /= part;
    if (mkdir(top.c_str(), 0755) == 0) chmod(top.c_str(), 0755);
  }
}

Expected<void> write_programs(const std::string& folder) {
  const fs::path volume = "layer" + std::string(wire::volume_path);
  for (const EmbeddedFile& file : guest_files()) {
    const fs::path relative = volume / file.name;
    make_readable_folders(folder, relative.parent_path());
    auto written = create_file(folder / relative, file.content, 0755);
    if (!written) return written;
  }
  return create_file(folder + "/keeper", keeper_files().front().content, 0700);
}

void send_frame(const Fd& socket, wire::Type type, std::string_view payload = {}) {
  std::string frame;
  wire::append_frame(frame, type, payload);
  TEMP_FAILURE_RETRY(send(socket.get(), frame.data(), frame.size(), MSG_NOSIGNAL));
}

}  // namespace

Expected<cache::LockedFolder> install_programs() {
  std::string digests(keeper_files().front().sha256);
  for (const EmbeddedFile& file : guest_files()) digests.append(file.name).append(file.sha256);
  return cache::find_or_fill("programs", cache::name_for(digests), write_programs);
}

Expected<std::unique_ptr<Keeper>> Keeper::spawn(const cache::LockedFolder& programs,
                                                const cache::LockedFolder& folder, Streams& streams,
                                                ErrorStream errors) {
  const auto theirs = open_streams(streams, errors);
  if (!theirs) return failure(theirs);
  auto lifeline = make_socket_pair();
  if (!lifeline) return failure(lifeline);

  static_assert(wire::lifeline_fd == 3 && wire::lock_fd == 4);
  const auto pid = local::spawn({programs.path + "/keeper", folder.path},
                                {theirs->frames.get(), theirs->frames.get(), theirs->errors.get(),
                                 lifeline->theirs.get(), folder.lock.get()});
  if (!pid) return failure(pid);
  return std::unique_ptr<Keeper>(new Keeper(*pid, std::move(lifeline->ours), folder.path));
}

Expected<std::unique_ptr<Keeper>> Keeper::spawn_in_new_folder(const cache::LockedFolder& programs,
                                                              const std::string& name,
                                                              wire::Leftovers leftovers,
                                                              Streams& streams,
                                                              ErrorStream errors) {
  const auto folder = cache::create_locked("sandboxes", name);
  if (!folder) return failure(folder);
  const std::string path = folder->path + "/" + wire::leftovers_file;
  auto keeper = create_file(path, wire::encode(std::move(leftovers))).and_then([&] {
    return spawn(programs, *folder, streams, errors);
  });
  if (!keeper) cache::remove_tree(folder->path);
  return keeper;
}

void Keeper::start(const wire::Start& order) {
  send_frame(lifeline_, wire::Type::spawn, wire::encode(order));
}

void Keeper::skip_commands() { send_frame(lifeline_, wire::Type::done); }

bool Keeper::finish() {
  if (pid_ == 0) return true;
  // Closing would not end the stream if the program has forked, since the child has a copy.
  shutdown(lifeline_.get(), SHUT_WR);
  const bool succeeded = wait_for(pid_);
  pid_ = 0;
  return succeeded;
}

Expected<std::vector<std::string>> sweep_sandboxes() {
  const auto folder = cache::folder("sandboxes");
  if (!folder) return failure(folder);
  std::vector<std::string> removed;
  std::optional<std::string> stuck;
  for (const std::string& path : cache::entries(*folder)) {
    const cache::LockedFolder abandoned = cache::try_lock_exclusive(path);
    if (!abandoned.lock) continue;
    // A new keeper that is told to finish at once removes all that the folder's leftovers list.
    const auto programs = install_programs();
    if (!programs) return failure(programs);
    Streams unused;
    const auto keeper = Keeper::spawn(*programs, abandoned, unused);
    if (!keeper) return failure(keeper);

    const std::string name = fs::path(path).filename();
    const bool is_gone = (*keeper)->finish();
    if (is_gone) {
      removed.push_back(name);
    } else {
      // A sandbox that cannot be removed must not shield the rest.
      stuck = name;
    }
  }
  if (stuck) {
    return fail_retryable("engine_error", "cannot remove the sandbox " + *stuck,
                          "Look for a process of its cgroup that the kernel does not let go.");
  }
  return removed;
}

}  // namespace local
}  // namespace mayfly
