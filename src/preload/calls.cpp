// A guest's Python is unbuffered, so that a kill loses none of its output. It therefore calls
// write() for each piece of each print. This library is preloaded into it, and takes the place of
// that function. Once the writes to stdout come thick and fast, they go to a wire::OutputBuffer.

#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <ctime>

#include "preload/buffer.hpp"

// glibc has the first of these functions, and other C libraries have the second.
using ForkHandler = void (*)();
extern "C" [[gnu::weak, gnu::visibility("default")]] int register_in_glibc(
    ForkHandler, ForkHandler, ForkHandler, void*) __asm__("__register_atfork");
extern "C" [[gnu::weak, gnu::visibility("default")]] int register_elsewhere(
    ForkHandler, ForkHandler, ForkHandler) __asm__("pthread_atfork");

namespace mayfly::preload {
namespace {

// So many writes in a row start the buffering. Most programs never get that far.
constexpr int writes_before_buffering = 256;
// A failed attempt can take milliseconds, so the next one waits for this many more writes.
constexpr int writes_after_failure = 4096;
// In a pause this long, another process may have written to the pipe.
constexpr std::int64_t short_pause_nanos = 50'000;
// A pause this long ends the row.
constexpr std::int64_t long_pause_nanos = 10'000'000;

// The thread that has set this flag owns the three variables below it. No thread waits for it.
std::atomic<bool> is_busy;
bool is_buffering = false;
int writes_in_row = 0;
std::int64_t last_write_nanos = 0;

// These are set after stdout may have become another file, and after any write past the buffer.
std::atomic<bool> has_stdout_changed;
std::atomic<bool> has_written_elsewhere;

bool take_flag(std::atomic<bool>& flag) { return flag && flag.exchange(false); }

// Only the rough length of a pause matters.
std::int64_t now_nanos() {
#ifdef __x86_64__
  // In a gVisor sandbox that is new or was idle, clock_gettime costs as much as the write would.
  constexpr unsigned usual_ticks_per_nano = 2;
  return static_cast<std::int64_t>(__builtin_ia32_rdtsc() / usual_ticks_per_nano);
#else
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
#endif
}

void end_row() {
  is_buffering = false;
  writes_in_row = std::min(writes_in_row, 0);
}

// Decides whether the next write may go to the buffer.
bool should_buffer() {
  const std::int64_t now = now_nanos();
  // The counters of two cores can differ.
  const std::int64_t pause = std::max(now - last_write_nanos, last_write_nanos - now);
  last_write_nanos = now;
  if (take_flag(has_stdout_changed) || pause > long_pause_nanos) end_row();

  if (is_buffering) {
    const bool must_look = take_flag(has_written_elsewhere) || pause > short_pause_nanos;
    if (must_look && !is_stdout_empty()) end_row();
    return is_buffering;
  }
  ++writes_in_row;
  if (writes_in_row < writes_before_buffering) return false;
  is_buffering = open_buffer();
  if (!is_buffering) writes_in_row = -writes_after_failure;
  return is_buffering;
}

ssize_t write_to_stdout(const char* bytes, std::size_t size) {
  // print() writes even an empty `end`.
  if (is_buffering && size == 0) return 0;
  if (should_buffer()) {
    if (add_to_buffer(bytes, size)) return static_cast<ssize_t>(size);
    end_row();
  }
  return syscall(SYS_write, STDOUT_FILENO, bytes, size);
}

// Forked processes can take turns within microseconds, and only their common pipe keeps that order.
void before_fork() {
  give_up_this_pipe();
  has_stdout_changed = true;
}

[[gnu::constructor]] void watch_for_forks() {
  if (register_in_glibc != nullptr) {
    register_in_glibc(before_fork, nullptr, nullptr, nullptr);
  } else if (register_elsewhere != nullptr) {
    register_elsewhere(before_fork, nullptr, nullptr);
  }
}

int note_change_of(int fd, long outcome) {
  if (fd == STDOUT_FILENO) has_stdout_changed = true;
  return static_cast<int>(outcome);
}

}  // namespace
}  // namespace mayfly::preload

using namespace mayfly::preload;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved
#pragma GCC visibility push(default)
extern "C" {

ssize_t write(int fd, const void* bytes, std::size_t size) {
  if (fd == STDOUT_FILENO && !is_busy.exchange(true, std::memory_order_acquire)) {
    const ssize_t count = write_to_stdout(static_cast<const char*>(bytes), size);
    is_busy.store(false, std::memory_order_release);
    return count;
  }
  const ssize_t count = syscall(SYS_write, fd, bytes, size);
  has_written_elsewhere = true;
  return count;
}

ssize_t writev(int fd, const iovec* parts, int part_count) {
  const ssize_t count = syscall(SYS_writev, fd, parts, part_count);
  has_written_elsewhere = true;
  return count;
}

int dup3(int from, int to, int flags) noexcept {
  return note_change_of(to, syscall(SYS_dup3, from, to, flags));
}

// Not every architecture has this system call.
int dup2(int from, int to) noexcept {
  if (from == to) return syscall(SYS_fcntl, from, F_GETFD) < 0 ? -1 : to;
  return note_change_of(to, syscall(SYS_dup3, from, to, 0));
}

int close(int fd) { return note_change_of(fd, syscall(SYS_close, fd)); }
}
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
