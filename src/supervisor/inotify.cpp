#include "supervisor/inotify.hpp"

#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstring>

#include "wire/frames.hpp"

namespace mayfly::supervisor {
namespace {

constexpr std::uint32_t watched_changes =
    IN_CREATE | IN_MODIFY | IN_ATTRIB | IN_DELETE | IN_MOVE | IN_DELETE_SELF | IN_MOVE_SELF;
constexpr std::size_t largest_inotify_event = sizeof(inotify_event) + NAME_MAX + 1;
// This many reads empty a full queue of Linux's. A guest that never stops must not hold us longer.
constexpr int max_inotify_reads = 80;

// Takes one event from the front of the bytes.
Inotify::Event take_inotify_event(std::string_view& bytes) {
  inotify_event header{};
  std::memcpy(&header, bytes.data(), sizeof header);
  const std::string_view padded_name = bytes.substr(sizeof header, header.len);
  bytes.remove_prefix(sizeof header + padded_name.size());
  return {header.wd, header.mask, header.cookie, padded_name.substr(0, padded_name.find('\0'))};
}

}  // namespace

int Inotify::add(const std::string& folder, Links links) {
  if (!instance_) instance_ = Fd(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  if (!instance_) return -errno;
  std::uint32_t mask = watched_changes | IN_ONLYDIR | IN_EXCL_UNLINK;
  if (links == Links::refuse) mask |= IN_DONT_FOLLOW;
  const int watch = inotify_add_watch(instance_.get(), folder.c_str(), mask);
  if (watch < 0) return -errno;
  ++users_[watch];
  ++total_users_;
  return watch;
}

void Inotify::release(int watch) {
  --total_users_;
  --users_[watch];
  if (users_[watch] > 0) return;
  users_.erase(watch);
  inotify_rm_watch(instance_.get(), watch);
}

void Inotify::read_events(const std::function<void(const Event&)>& take) {
  static std::array<char, wire::chunk_size> buffer;
  for (int reads = 0; instance_ && reads < max_inotify_reads; ++reads) {
    const ssize_t size = read(instance_.get(), buffer.data(), buffer.size());
    if (size <= 0) return;
    std::string_view bytes(buffer.data(), static_cast<std::size_t>(size));
    const bool was_the_last = bytes.size() + largest_inotify_event <= buffer.size();
    while (bytes.size() >= sizeof(inotify_event)) take(take_inotify_event(bytes));
    if (was_the_last) return;
  }
}

void Inotify::close_if_unused() {
  if (users_.empty()) instance_.reset();
}

}  // namespace mayfly::supervisor
