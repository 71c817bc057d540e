#include "supervisor/workspace.hpp"

#include <fcntl.h>

#include <array>
#include <ctime>

#include "supervisor/file_sender.hpp"

namespace mayfly::supervisor {
namespace {

constexpr long nanos_per_second = 1'000'000'000;
// The clock that stamps files advances in steps no longer than this.
constexpr long tick_nanos = nanos_per_second / 50;

bool is_within_last_tick(const timespec& time, const timespec& now) {
  if (time.tv_sec < now.tv_sec - 1 || time.tv_sec > now.tv_sec) return false;
  const long age = (now.tv_sec - time.tv_sec) * nanos_per_second + now.tv_nsec - time.tv_nsec;
  return age <= tick_nanos;
}

// A write in the same tick would leave a file's time as it is. So a file that was written just now
// is set back by one tick, and any later write then changes its time.
void backdate(const std::string& path, struct stat& status) {
  timespec& time = status.st_mtim;
  time.tv_nsec -= tick_nanos;
  if (time.tv_nsec < 0) {
    time.tv_nsec += nanos_per_second;
    --time.tv_sec;
  }
  const std::array<timespec, 2> times{status.st_atim, time};
  utimensat(AT_FDCWD, path.c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
}

Stamp stamp_of(const struct stat& status) {
  return {status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

}  // namespace

Stamp settled_stamp_of(const std::string& path, struct stat& status) {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  if (is_within_last_tick(status.st_mtim, now)) backdate(path, status);
  return stamp_of(status);
}

WorkspaceChanges::WorkspaceChanges() {
  visit_files([&](const std::string& path, struct stat& status) {
    before_[path] = settled_stamp_of(path, status);
  });
}

wire::Number WorkspaceChanges::visit_files(const Visitor& visit) {
  return walk("", wire::max_path, [&](const std::string& path, struct stat& status) {
    if (S_ISREG(status.st_mode)) visit(path, status);
  });
}

void WorkspaceChanges::send(const Replies& replies, wire::Number byte_limit) {
  FileSender sender(replies, byte_limit, FileSender::Metadata::skip);
  const wire::Number unreached = visit_files([&](const std::string& path, struct stat& status) {
    const auto earlier = before_.extract(path);
    if (!earlier || earlier.mapped() != stamp_of(status)) sender.send(path, path, status);
  });
  // The files that are left in `before_` are gone, unless the walk could not reach them.
  std::size_t removed = 0;
  for (const auto& [path, stamp] : before_) {
    if (unreached > 0 || removed == wire::max_files) break;
    replies.send(wire::Type::removed, path);
    ++removed;
  }
  sender.finish(unreached);
}

}  // namespace mayfly::supervisor
