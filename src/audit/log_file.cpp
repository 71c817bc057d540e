#include "audit/log_file.hpp"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <sys/file.h>
#include <sys/statvfs.h>

#include <filesystem>
#include <map>

#include "audit/records.hpp"
#include "base/fail.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "base/units.hpp"
#include "base/write_all.hpp"

namespace mayfly::audit {
namespace {

constexpr off_t block = 65536;
// The most room that a failed write makes a condition for new runs. It holds a result's line with
// both streams, and one huge request does not shut out all the others.
constexpr std::size_t max_required_room = 256 * kib;

void check(bool worked) {
  if (!worked) throw std::runtime_error(errno_text(errno));
}

// Holds the writers' lock. One that is stopped while it holds it must not hang the others.
class Locked {
 public:
  explicit Locked(int fd) : fd_(fd) {
    for (const Deadline deadline = Clock::now() + 10s; flock(fd_, LOCK_EX | LOCK_NB) != 0;) {
      check(errno == EWOULDBLOCK);
      if (Clock::now() > deadline) throw std::runtime_error("another writer holds its lock");
      std::this_thread::sleep_for(200us);
    }
  }
  ~Locked() { flock(fd_, LOCK_UN); }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;

 private:
  int fd_;
};

// Up to `count` bytes that end at the offset.
std::string read_before(int fd, off_t end, off_t count) {
  std::string bytes(static_cast<std::size_t>(std::min(end, count)), '\0');
  const ssize_t got = pread(fd, bytes.data(), bytes.size(), end - std::ssize(bytes));
  check(got >= 0);
  bytes.resize(static_cast<std::size_t>(got));
  return bytes;
}

off_t start_of_last_line(int fd, off_t size) {
  for (off_t end = size; end > 0; end -= std::min(end, block)) {
    const std::size_t newline = read_before(fd, end, block).rfind('\n');
    if (newline != std::string::npos)
      return end - std::min(end, block) + static_cast<off_t>(newline) + 1;
  }
  return 0;
}

std::optional<Link> link_before(int fd, off_t end) {
  return link_of(trim(read_before(fd, end, link_size)));
}

std::string begin_line(Json record) {
  const auto now = std::chrono::system_clock::now();
  const std::string head = fmt::format(R"({}"time":"{:%FT%T}.{:03}Z","event":{},)", line_start,
                                       fmt::gmtime(std::chrono::system_clock::to_time_t(now)),
                                       now.time_since_epoch() / 1ms % 1000, dump(record["event"]));
  record.erase("event");
  std::string text = dump(record);
  text.pop_back();
  return text.replace(0, 1, record.empty() ? head.substr(0, head.size() - 1) : head);
}

// The entry in the writer's mark for what a record begins or ends; empty for other records.
std::string mark_entry(const Json& record) {
  const std::string event = text_of(member(record, "event"));
  if (is_one_of(event, "start result error")) return "run " + text_of(member(record, "id"));
  if (is_one_of(event, "session_start session_end"))
    return "session " + text_of(member(record, "session"));
  return {};
}

void require_room(int fd, std::size_t bytes) {
  struct statvfs disk {};
  check(fstatvfs(fd, &disk) == 0);
  // Not f_bfree, which on ext4 has blocks that not even root may use. Some file systems report no
  // size at all.
  if (disk.f_blocks > 0 && disk.f_bavail * disk.f_frsize < bytes)
    throw std::runtime_error(errno_text(ENOSPC));
}

Failure unwritable(const std::string& path, const std::exception& cause) {
  return fail_for_now(
      "audit_failed", fmt::format("cannot write the audit log {}: {}", quote(path), cause.what()),
      "Name a regular file in a folder that mayfly may write to, on a disk with room.");
}

}  // namespace

void LogFile::reopen() {
  if (log_) fdatasync(log_->get());
  auto log = std::make_shared<Fd>(
      ::open(path_.c_str(), O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0600));
  struct stat status {};
  check(*log && fstat(log->get(), &status) == 0);
  if (!S_ISREG(status.st_mode)) throw std::runtime_error("it is not a regular file");
  const std::string start = read_before(log->get(), std::ssize(line_start), block);
  if (!line_start.starts_with(start.substr(0, start.find('\0')))) {
    throw std::runtime_error("it is not an audit log of version 1");
  }
  if ((status.st_mode & 077U) != 0) check(fchmod(log->get(), 0600) == 0);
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
  check(static_cast<bool>(*head_));
  if (!syncer_.joinable())
    syncer_ = std::jthread([this](const std::stop_token& stop) { keep_synced(stop); });
  const Locked locked(head_->get());
  for (const Crash& crash : find_crashes(log)) {
    write_line(begin_line(crash.record));
    std::filesystem::remove(crash.mark);
  }
  mark_.emplace(log);
}

// The last link. Where the file needs mending or begins anew, `lines` gets what must come first.
Link LogFile::find_end(off_t& size, std::string& lines) {
  const int fd = log_->get();
  std::string torn;
  if (size > 0 && read_before(fd, size, 1) != "\n") {
    const off_t start = start_of_last_line(fd, size);
    if (link_before(fd, size)) {
      lines = "\n";
    } else {
      torn = read_before(fd, size, size - start);
      size = start;
    }
  }
  const auto last = size > 0 ? link_before(fd, size) : link_before(head_->get(), link_size);
  if (size > 0 && !last)
    throw std::runtime_error("its last line is damaged; verify it, then move it aside");
  Link link = last.value_or(Link{});
  const auto add = [&](Json record) {
    std::string line = begin_line(std::move(record));
    seal(line, link);
    lines += line;
  };
  if (size == 0 && last) add({{"event", "continued"}});
  if (!torn.empty()) {
    add({{"event", "recovered"}, {"torn", excerpt(torn)}});
    check(ftruncate(fd, size) == 0);
  }
  return link;
}

// Opens the file anew if the path has come to mean another. Gives the file's size.
off_t LogFile::follow_rotation() {
  struct stat status {};
  if (stat(path_.c_str(), &status) == 0 && status.st_ino == opened_.st_ino &&
      status.st_dev == opened_.st_dev) {
    return status.st_size;
  }
  reopen();
  return opened_.st_size;
}

void LogFile::write_line(std::string line) {
  off_t size = follow_rotation();
  std::string first;
  Link link = find_end(size, first);
  seal(line, link);
  line.insert(0, first);
  if (!write_all(log_->get(), line)) {
    const int error = errno;
    std::ignore = ftruncate(log_->get(), size);
    throw std::runtime_error(errno_text(error));
  }
  const std::string head = fmt::format("{:<{}}", line.substr(line.rfind(R"(,"seq":)")), link_size);
  check(pwrite(head_->get(), head.data(), head.size(), 0) == std::ssize(head));
  if (!std::exchange(unsynced_, true)) written_.notify_one();
}

std::shared_ptr<LogFile> LogFile::shared(const std::string& path) {
  static std::mutex mutex;
  static std::map<std::string, std::weak_ptr<LogFile>> writers;
  const std::lock_guard lock(mutex);
  std::erase_if(writers, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<LogFile> writer = writers[path].lock();
  if (!writer) writers[path] = writer = std::make_shared<LogFile>(path);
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
  const Locked locked(head_->get());
  const off_t size = follow_rotation();
  // A short line can still fit into the file's last block when the disk is full.
  const std::size_t room = std::clamp<std::size_t>(largest_lost_, 1, max_required_room);
  require_room(log_->get(), room);
  if (lost_lines_ > 0) {
    // A quota shows only when the room is asked for.
    check(fallocate(log_->get(), FALLOC_FL_KEEP_SIZE, size, static_cast<off_t>(room)) == 0 ||
          errno == EOPNOTSUPP);
    write_line(begin_line({{"event", "resumed"}, {"lost_lines", lost_lines_}}));
    lost_lines_ = 0;
    largest_lost_ = 0;
  }
  return {};
} catch (const std::runtime_error& cause) {
  return unwritable(path_, cause);
}

Expected<void> LogFile::append(Json record) {
  const std::string entry = mark_entry(record);
  const bool begins = text_of(member(record, "event")).ends_with("start");
  std::string line = begin_line(std::move(record));
  const std::size_t size = line.size();
  const std::lock_guard lock(mutex_);
  try {
    open_once();
    const Locked locked(head_->get());
    if (begins) mark_->add(entry);
    write_line(std::move(line));
  } catch (const std::runtime_error& cause) {
    ++lost_lines_;
    largest_lost_ = std::max(largest_lost_, size);
    // What failed to begin is not open, and what failed to end is over all the same.
    if (mark_) mark_->remove(entry);
    return unwritable(path_, cause);
  }
  if (!begins) mark_->remove(entry);
  return {};
}

void LogFile::keep_synced(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (written_.wait(lock, stop, [&] { return unsynced_; })) {
    written_.wait_for(lock, stop, 500ms, [] { return false; });
    unsynced_ = false;
    const std::array files{log_, head_, mark_ ? mark_->file() : head_};
    lock.unlock();
    for (const auto& file : files) {
      if (fdatasync(file->get()) != 0) log::warn("cannot sync the audit log: " + errno_text(errno));
    }
    lock.lock();
  }
}

}  // namespace mayfly::audit
