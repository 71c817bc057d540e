#include "audit/log_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <stdexcept>
#include <vector>

#include "audit/records.hpp"
#include "base/fail.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "base/timestamp.hpp"
#include "base/units.hpp"
#include "base/write_all.hpp"

namespace mayfly::audit {
namespace {

constexpr off_t read_block_size = 64 * kib;
// After a failed write, new runs wait for as much room as the lost line took, up to this size. It
// fits a result's line with both streams, and keeps one huge request from shutting out all others.
constexpr std::size_t max_required_room = 256 * kib;

void throw_errno_unless(bool worked) {
  if (!worked) throw std::runtime_error(errno_text(errno));
}

// Locks the head file for a scope. The wait is bounded, so that a writer which is suspended while
// it holds the lock does not hang the others.
class HeadLock {
 public:
  explicit HeadLock(int fd) : fd_(fd) {
    const Deadline deadline = Clock::now() + 10s;
    while (flock(fd_, LOCK_EX | LOCK_NB) != 0) {
      throw_errno_unless(errno == EWOULDBLOCK);
      if (Clock::now() > deadline) throw std::runtime_error("another writer holds its lock");
      std::this_thread::sleep_for(200us);
    }
  }
  ~HeadLock() { flock(fd_, LOCK_UN); }
  HeadLock(const HeadLock&) = delete;
  HeadLock& operator=(const HeadLock&) = delete;

 private:
  int fd_;
};

// Reads up to `count` bytes that end at the offset `end`.
std::string read_before(int fd, off_t end, off_t count) {
  std::string bytes(static_cast<std::size_t>(std::min(end, count)), '\0');
  const ssize_t got = pread(fd, bytes.data(), bytes.size(), end - std::ssize(bytes));
  throw_errno_unless(got >= 0);
  bytes.resize(static_cast<std::size_t>(got));
  return bytes;
}

off_t start_of_last_line(int fd, off_t size) {
  off_t end = size;
  while (end > 0) {
    const off_t start = end - std::min(end, read_block_size);
    const std::size_t newline = read_before(fd, end, read_block_size).rfind('\n');
    if (newline != std::string::npos) return start + static_cast<off_t>(newline) + 1;
    end = start;
  }
  return 0;
}

std::optional<Link> link_before(int fd, off_t end) {
  return link_of(trim(read_before(fd, end, link_size)));
}

// Formats a record as a line that `seal` has yet to complete. The version, the time and the event
// come first, and the other members follow.
std::string begin_line(Json record) {
  std::string line = fmt::format(R"({}"time":"{}","event":{})", line_start,
                                 format_timestamp(timestamp_now()), dump(record["event"]));
  record.erase("event");
  if (record.empty()) return line;
  const std::string object = dump(record);
  const std::string_view members = std::string_view(object).substr(1, object.size() - 2);
  line += ',';
  line += members;
  return line;
}

// Returns the writer mark's entry for the run or session that a record begins or ends. For any
// other record it returns an empty string.
std::string mark_entry(const Json& record) {
  const std::string event = text_of(member(record, "event"));
  if (is_one_of(event, "start result error")) return "run " + text_of(member(record, "id"));
  if (is_one_of(event, "session_start session_end"))
    return "session " + text_of(member(record, "session"));
  return {};
}

void require_room(int fd, std::size_t bytes) {
  struct statvfs disk {};
  throw_errno_unless(fstatvfs(fd, &disk) == 0);
  const bool reports_its_size = disk.f_blocks > 0;
  // f_bfree would be too much: on ext4 it includes blocks that not even root may use.
  const auto available = disk.f_bavail * disk.f_frsize;
  if (reports_its_size && available < bytes) throw std::runtime_error(errno_text(ENOSPC));
}

Failure unwritable(const std::string& path, const std::exception& cause) {
  return fail_retryable(
      "audit_failed", fmt::format("cannot write the audit log {}: {}", quote(path), cause.what()),
      "Name a regular file in a folder that mayfly may write to, on a disk with room.");
}

}  // namespace

void LogFile::reopen() {
  if (log_) fdatasync(log_->get());
  auto log = std::make_shared<Fd>(
      ::open(path_.c_str(), O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0600));
  struct stat status {};
  throw_errno_unless(*log && fstat(log->get(), &status) == 0);
  if (!S_ISREG(status.st_mode)) throw std::runtime_error("it is not a regular file");
  // After a crash, the first line may be cut short, or be filled with zeros.
  const std::string start = read_before(log->get(), std::ssize(line_start), read_block_size);
  const std::string written = start.substr(0, start.find('\0'));
  if (!line_start.starts_with(written)) {
    throw std::runtime_error("it is not an audit log of version 1");
  }
  const bool others_have_access = (status.st_mode & (S_IRWXG | S_IRWXO)) != 0;
  if (others_have_access) throw_errno_unless(fchmod(log->get(), 0600) == 0);
  log_ = std::move(log);
  opened_ = status;
}

void LogFile::open_once() {
  if (mark_) return;
  reopen();
  const std::filesystem::path log = std::filesystem::canonical(path_);
  const std::filesystem::path head = log.parent_path() / ("." + log.filename().string() + ".head");
  head_ =
      std::make_shared<Fd>(::open(head.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
  throw_errno_unless(static_cast<bool>(*head_));
  if (!syncer_.joinable()) {
    syncer_ = std::jthread([this](const std::stop_token& stop) { keep_synced(stop); });
  }
  const HeadLock head_lock(head_->get());
  for (const Crash& crash : find_crashes(log)) {
    write_line(begin_line(crash.record));
    std::filesystem::remove(crash.mark);
  }
  mark_.emplace(log);
}

// Reopens the log if its path has come to name another file. Returns the size of the open file.
off_t LogFile::follow_rotation() {
  struct stat status {};
  const bool is_same_file = stat(path_.c_str(), &status) == 0 && status.st_ino == opened_.st_ino &&
                            status.st_dev == opened_.st_dev;
  if (is_same_file) return status.st_size;
  reopen();
  return opened_.st_size;
}

// Finds the end of the chain. It cuts off a line that a crash left unfinished, and prepares the
// records that report such a repair or a rotation.
LogFile::End LogFile::prepare_end() {
  End end{.size = follow_rotation()};
  const int fd = log_->get();

  std::string torn_line;
  if (end.size > 0 && read_before(fd, end.size, 1) != "\n") {
    const bool lacks_only_newline = link_before(fd, end.size).has_value();
    if (lacks_only_newline) {
      end.prefix = "\n";
    } else {
      const off_t start = start_of_last_line(fd, end.size);
      torn_line = read_before(fd, end.size, end.size - start);
      end.size = start;
    }
  }

  const auto add_to_prefix = [&](Json record) {
    std::string line = begin_line(std::move(record));
    seal(line, end.last_link);
    end.prefix += line;
  };
  if (end.size > 0) {
    const auto last = link_before(fd, end.size);
    if (!last) throw std::runtime_error("its last line is damaged; verify it, then move it aside");
    end.last_link = *last;
  } else if (const auto before_rotation = link_before(head_->get(), link_size)) {
    end.last_link = *before_rotation;
    add_to_prefix({{"event", "continued"}});
  }
  if (!torn_line.empty()) {
    add_to_prefix({{"event", "recovered"}, {"torn", excerpt(torn_line)}});
    throw_errno_unless(ftruncate(fd, end.size) == 0);
  }
  return end;
}

void LogFile::write_line(std::string line) {
  End end = prepare_end();
  seal(line, end.last_link);
  line.insert(0, end.prefix);
  if (!write_all(log_->get(), line)) {
    const int error = errno;
    std::ignore = ftruncate(log_->get(), end.size);
    throw std::runtime_error(errno_text(error));
  }

  // The link is padded to a fixed size, so that it overwrites the whole of the previous one.
  const std::string link = line.substr(line.rfind(R"(,"seq":)"));
  const std::string head = fmt::format("{:<{}}", link, link_size);
  throw_errno_unless(pwrite(head_->get(), head.data(), head.size(), 0) == std::ssize(head));

  if (!unsynced_) written_.notify_one();
  unsynced_ = true;
}

std::shared_ptr<LogFile> LogFile::shared(const std::string& path) {
  static std::mutex mutex;
  static std::map<std::string, std::weak_ptr<LogFile>> writers;
  const std::lock_guard lock(mutex);
  std::erase_if(writers, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<LogFile> writer = writers[path].lock();
  if (!writer) {
    writer = std::make_shared<LogFile>(path);
    writers[path] = writer;
  }
  return writer;
}

Expected<void> LogFile::open() try {
  const std::lock_guard lock(mutex_);
  open_once();
  return {};
} catch (const std::runtime_error& cause) {
  return unwritable(path_, cause);
}

Expected<void> LogFile::check_writable() try {
  const std::lock_guard lock(mutex_);
  open_once();
  const HeadLock head_lock(head_->get());
  const off_t size = follow_rotation();
  // A test write would prove nothing: a short line can fit into the file's last block even when the
  // disk is full.
  const std::size_t room = std::clamp<std::size_t>(largest_lost_line_, 1, max_required_room);
  require_room(log_->get(), room);
  if (lost_lines_ > 0) {
    // An exhausted quota shows only when the room is allocated.
    const int status = fallocate(log_->get(), FALLOC_FL_KEEP_SIZE, size, static_cast<off_t>(room));
    throw_errno_unless(status == 0 || errno == EOPNOTSUPP);
    write_line(begin_line({{"event", "resumed"}, {"lost_lines", lost_lines_}}));
    lost_lines_ = 0;
    largest_lost_line_ = 0;
  }
  return {};
} catch (const std::runtime_error& cause) {
  return unwritable(path_, cause);
}

Expected<void> LogFile::append(Json record) {
  const std::string entry = mark_entry(record);
  const bool is_start = is_one_of(text_of(member(record, "event")), "start session_start");
  std::string line = begin_line(std::move(record));
  const std::size_t size = line.size();
  const std::lock_guard lock(mutex_);
  try {
    open_once();
    const HeadLock head_lock(head_->get());
    if (is_start) mark_->add(entry);
    write_line(std::move(line));
  } catch (const std::runtime_error& cause) {
    ++lost_lines_;
    largest_lost_line_ = std::max(largest_lost_line_, size);
    // The entry goes in both cases: a run or session whose start is not logged never starts, and
    // one whose end is not logged has still ended.
    if (mark_) mark_->remove(entry);
    return unwritable(path_, cause);
  }
  if (!is_start) mark_->remove(entry);
  return {};
}

void LogFile::keep_synced(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (written_.wait(lock, stop, [&] { return unsynced_; })) {
    // This pause lets one sync cover all the lines that arrive in it.
    written_.wait_for(lock, stop, 500ms, [] { return false; });
    unsynced_ = false;
    std::vector<std::shared_ptr<Fd>> files{log_, head_};
    if (mark_) files.push_back(mark_->file());
    lock.unlock();
    for (const auto& file : files) {
      if (fdatasync(file->get()) != 0) log::warn("cannot sync the audit log: " + errno_text(errno));
    }
    lock.lock();
  }
}

}  // namespace mayfly::audit
