#include "supervisor/workspace.hpp"

#include <fcntl.h>

#include <array>
#include <ctime>

#include "base/fd.hpp"

namespace mayfly::supervisor {
namespace {

bool send_whole(Link& link, const std::string& path, const struct stat& status) {
  if ((status.st_mode & S_IRUSR) == 0) chmod(path.c_str(), 0400);
  const Fd file(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  return file && send_file(link, file.get(), {path, status.st_size});
}

// File times tick coarsely. Set back a little, a recent one differs after any later write.
void age(const std::string& path, struct stat& status, const timespec& now) {
  constexpr long second = 1'000'000'000;
  constexpr long tick = second / 50;
  timespec& time = status.st_mtim;
  if (time.tv_sec < now.tv_sec - 1 || time.tv_sec > now.tv_sec ||
      (now.tv_sec - time.tv_sec) * second + now.tv_nsec - time.tv_nsec > tick) {
    return;
  }
  time = time.tv_nsec < tick ? timespec{time.tv_sec - 1, time.tv_nsec + second - tick}
                             : timespec{time.tv_sec, time.tv_nsec - tick};
  const std::array<timespec, 2> times{status.st_atim, time};
  utimensat(AT_FDCWD, path.c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
}

}  // namespace

wire::Number Workspace::visit_files(const Visitor& visit) const {
  return walk("", wire::max_path, [&](const std::string& path, struct stat& status) {
    if (S_ISREG(status.st_mode) && path != code_file_) visit(path, status);
  });
}

void Workspace::snapshot(const std::string& code_file) {
  code_file_ = code_file;
  before_.clear();
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  visit_files([&](const std::string& path, struct stat& status) {
    age(path, status, now);
    before_[path] = {status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
  });
}

void Workspace::send_changes(Link& link, wire::Number byte_limit) {
  std::size_t sent = 0;
  std::size_t omitted = 0;
  wire::Number unlisted = 0;
  const wire::Number unreached = visit_files([&](const std::string& path, struct stat& status) {
    const Stamp now{status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
    if (const auto old = before_.extract(path); old && old.mapped() == now) return;
    const char* reason = sent == wire::max_files           ? "too_many"
                         : status.st_size > byte_limit     ? "too_large"
                         : !send_whole(link, path, status) ? "unreadable"
                                                           : nullptr;
    if (reason == nullptr) {
      ++sent;
      byte_limit -= status.st_size;
    } else if (omitted++ < wire::max_files) {
      link.send(wire::Type::omitted, wire::encode(wire::Omitted{path, status.st_size, reason}));
    } else {
      ++unlisted;
    }
  });
  std::size_t removed = 0;
  for (const auto& entry : before_) {
    if (unreached == 0 && ++removed <= wire::max_files) link.send(wire::Type::removed, entry.first);
  }
  link.send(wire::Type::done, wire::encode(wire::Count{unlisted + unreached}));
}

}  // namespace mayfly::supervisor
