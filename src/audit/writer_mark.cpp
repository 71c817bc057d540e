#include "audit/writer_mark.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include "base/crypto.hpp"
#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace mayfly::audit {
namespace {

// Each entry is a line of this size, so that one can be replaced in place. The longest is a
// session's, whose id has up to 96 characters.
constexpr std::size_t slot_size = 128;
constexpr Bytes max_mark_size{64 * mib};

std::string name_prefix(const std::filesystem::path& log) {
  return "." + log.filename().string() + ".writer-";
}

Json crash_record(const std::string& entries) {
  Json record{{"event", "crash"},
              {"reason", "a process that wrote to this log ended without a clean stop"},
              {"runs", Json::array()},
              {"sessions", Json::array()}};
  for (const std::string_view line : split(entries, '\n')) {
    const auto words = split(trim(line), ' ');
    if (words.size() != 2) continue;
    if (words[0] == "run") record["runs"].push_back(words[1]);
    if (words[0] == "session") record["sessions"].push_back(words[1]);
  }
  return record;
}

}  // namespace

WriterMark::WriterMark(const std::filesystem::path& log)
    : path_(log.parent_path() / (name_prefix(log) + random_hex(8))),
      file_(
          std::make_shared<Fd>(open(path_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600))) {
  if (!*file_ || flock(file_->get(), LOCK_EX | LOCK_NB) != 0)
    throw std::runtime_error(errno_text(errno));
}

WriterMark::~WriterMark() { unlink(path_.c_str()); }

bool WriterMark::write_slot(std::size_t slot, const std::string& text) {
  const std::string line = fmt::format("{:<{}}\n", text, slot_size - 1);
  const auto offset = static_cast<off_t>(slot * slot_size);
  return pwrite(file_->get(), line.data(), slot_size, offset) == ssize_t{slot_size};
}

void WriterMark::add(const std::string& entry) {
  const std::size_t slot = free_slots_.empty() ? slots_.size() : free_slots_.back();
  if (!write_slot(slot, entry)) throw std::runtime_error(errno_text(errno));
  if (!free_slots_.empty()) free_slots_.pop_back();
  slots_[entry] = slot;
}

void WriterMark::remove(const std::string& entry) {
  const auto found = slots_.find(entry);
  if (found == slots_.end()) return;
  const std::size_t slot = found->second;
  slots_.erase(found);
  free_slots_.push_back(slot);
  write_slot(slot, "");
}

std::vector<Crash> find_crashes(const std::filesystem::path& log) {
  std::vector<Crash> crashes;
  const auto options = std::filesystem::directory_options::skip_permission_denied;
  for (const auto& file : std::filesystem::directory_iterator(log.parent_path(), options)) {
    const std::filesystem::path& path = file.path();
    if (!path.filename().string().starts_with(name_prefix(log))) continue;
    const Fd mark(open(path.c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
    if (!mark) continue;
    const bool writer_is_alive = flock(mark.get(), LOCK_EX | LOCK_NB) != 0;
    if (writer_is_alive) continue;
    // A writer that stops cleanly removes its mark before it lets go of the lock.
    if (!std::filesystem::exists(path)) continue;
    const std::string entries = read_to_end(mark.get(), path, max_mark_size).value_or("");
    crashes.push_back({.mark = path, .record = crash_record(entries)});
  }
  return crashes;
}

}  // namespace mayfly::audit
