#include "runner/process_log.hpp"

#include <algorithm>

#include "base/units.hpp"

namespace mayfly {
namespace {

constexpr std::int64_t max_piece_size = 64 * kib;

}  // namespace

void ProcessLog::set_pid(int pid) {
  const std::lock_guard lock(mutex_);
  info_.pid = pid;
}

void ProcessLog::append(Stream stream, std::string_view bytes) {
  const std::lock_guard lock(mutex_);
  bytes_.insert(bytes_.end(), bytes.begin(), bytes.end());
  is_stderr_.resize(bytes_.size(), stream == Stream::err);
  info_.output_size = std::ssize(bytes_);
  changed_.notify_all();
}

void ProcessLog::finish(const Result& result) {
  const std::lock_guard lock(mutex_);
  info_.status = result.status;
  info_.exit_code = result.exit_code;
  info_.signal = result.signal;
  info_.warnings = result.warnings;
  ended_at_ = Clock::now();
  changed_.notify_all();
}

ProcessInfo ProcessLog::info() const {
  const std::lock_guard lock(mutex_);
  return info_;
}

std::int64_t ProcessLog::output_size() const {
  const std::lock_guard lock(mutex_);
  return info_.output_size;
}

std::optional<Deadline> ProcessLog::ended_at() const {
  const std::lock_guard lock(mutex_);
  return ended_at_;
}

std::string ProcessLog::text(Stream stream) const {
  const std::lock_guard lock(mutex_);
  std::string text;
  auto is_stderr = is_stderr_.begin();
  for (const char byte : bytes_) {
    if (*is_stderr == (stream == Stream::err)) text += byte;
    ++is_stderr;
  }
  return text;
}

ProcessOutput ProcessLog::read(std::int64_t offset, Deadline deadline,
                               const std::stop_token& stop) const {
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, stop, deadline,
                      [&] { return offset < info_.output_size || ended_at_; });
  if (offset == info_.output_size) {
    return {.next_offset = offset, .ended = ended_at_ ? std::optional(info_) : std::nullopt};
  }
  const auto first = is_stderr_.begin() + offset;
  const bool is_stderr = *first;
  const std::int64_t most = std::min(max_piece_size, info_.output_size - offset);
  const std::int64_t size = std::find(first, first + most, !is_stderr) - first;
  const auto start = bytes_.begin() + offset;
  return {.stream = is_stderr ? Stream::err : Stream::out,
          .bytes = std::string(start, start + size),
          .next_offset = offset + size};
}

}  // namespace mayfly
