#include "backend/transport/multi_handle.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <mutex>
#include <optional>

// libcurl 7.88, as in Debian 12, gives each multi handle a socket pair for wake-ups that is not
// close-on-exec. It has no option to change that, and no call that returns the pair. Every program
// that embeds mayfly would leak the pair into its own children, so this file finds and marks it.
namespace mayfly {
namespace {

using DescriptorPair = std::array<int, 2>;

// An attempt fails if another thread opens a descriptor at the same moment.
constexpr int max_attempts = 8;

// The kernel hands out the lowest free numbers, so the next pair that is opened gets these.
std::optional<DescriptorPair> lowest_free_descriptors() {
  DescriptorPair pair{};
  if (pipe2(pair.data(), O_CLOEXEC) != 0) return std::nullopt;
  for (const int fd : pair) close(fd);
  return pair;
}

bool is_inheritable(int fd) { return fcntl(fd, F_GETFD) == 0; }

int unread_bytes(int fd) {
  int count = 0;
  if (ioctl(fd, FIONREAD, &count) != 0) return -1;
  return count;
}

// The pair is the handle's if a wake-up arrives on its first descriptor.
bool is_wakeup_pair(CURLM* multi, const DescriptorPair& pair) {
  if (!is_inheritable(pair[0]) || !is_inheritable(pair[1])) return false;
  if (unread_bytes(pair[0]) != 0) return false;
  if (curl_multi_wakeup(multi) != CURLM_OK) return false;
  return unread_bytes(pair[0]) == 1;
}

}  // namespace

CURLM* new_multi_handle() {
  static std::once_flag is_initialised;
  std::call_once(is_initialised, [] { curl_global_init(CURL_GLOBAL_DEFAULT); });

  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  for (int attempt = 0; attempt < max_attempts; ++attempt) {
    const std::optional<DescriptorPair> pair = lowest_free_descriptors();
    if (!pair) break;
    CURLM* multi = curl_multi_init();
    if (is_wakeup_pair(multi, *pair)) {
      for (const int fd : *pair) fcntl(fd, F_SETFD, FD_CLOEXEC);
      return multi;
    }
    curl_multi_cleanup(multi);
  }
  // A libcurl that sets close-on-exec itself always gets here.
  return curl_multi_init();
}

}  // namespace mayfly
