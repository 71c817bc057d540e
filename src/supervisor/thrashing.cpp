#include "supervisor/thrashing.hpp"

#include <unistd.h>

#include <cstdlib>

#include "base/kernel_files.hpp"

namespace mayfly::supervisor {
namespace {

// With more room than this for files, a program that reads them again is slow but not stuck.
constexpr long long small_cache_bytes = 2LL << 20;
constexpr int max_thrashing_seconds = 2;

struct FileCache {
  /// The size of the cached files that the kernel may drop.
  long long bytes;
  /// How much the kernel has dropped and then read again, since the cgroup was made.
  long long reread_bytes;
};

FileCache read_file_cache(const std::string& cgroup) {
  const std::string stat = cgroup + "memory.stat";
  return {.bytes = read_counter(stat, "active_file") + read_counter(stat, "inactive_file"),
          .reread_bytes = read_counter(stat, "workingset_refault_file") * getpagesize()};
}

// Whether the cache is small, and more than all of it was read again between the two samples.
bool is_thrashing(const FileCache& before, const FileCache& after) {
  const bool is_small = after.bytes >= 0 && after.bytes < small_cache_bytes;
  return is_small && after.reread_bytes - before.reread_bytes > after.bytes;
}

// Lowers the limit by more than the cache can give up. The write returns once the kernel has
// chosen a process and killed it, which it counts as any other OOM kill.
void cause_oom_kill(const std::string& cgroup) {
  const std::string limit_file = cgroup + "memory.max";
  const std::string limit = read_small_file(limit_file);
  const long long lower_limit = std::strtoll(limit.c_str(), nullptr, 10) - 2 * small_cache_bytes;
  write_small_file(limit_file, std::to_string(lower_limit));
  write_small_file(limit_file, limit);
}

}  // namespace

void watch_for_thrashing(const std::string& cgroup) {
  FileCache before = read_file_cache(cgroup);
  int thrashing_seconds = 0;
  while (true) {
    sleep(1);
    const FileCache after = read_file_cache(cgroup);
    thrashing_seconds = is_thrashing(before, after) ? thrashing_seconds + 1 : 0;
    before = after;
    if (thrashing_seconds == max_thrashing_seconds) {
      cause_oom_kill(cgroup);
      thrashing_seconds = 0;
    }
  }
}

}  // namespace mayfly::supervisor
