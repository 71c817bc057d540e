#include "supervisor/file_sender.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>

#include "base/fd.hpp"
#include "supervisor/file_details.hpp"

namespace mayfly::supervisor {
namespace {

using wire::Type;

// The other permissions stay, because a session goes on using the file.
void make_readable(const std::string& path, wire::Number mode) {
  if ((mode & S_IRUSR) == 0) chmod(path.c_str(), (mode & ALLPERMS) | S_IRUSR);
}

bool send_regular_file(const Replies& replies, const std::string& path,
                       const wire::FileHeader& header) {
  make_readable(path, header.mode);
  const Fd file(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  return file && send_file(replies, file.get(), header);
}

bool send_link(const Replies& replies, const std::string& path, wire::FileHeader header) {
  std::array<char, wire::max_path + 1> target;
  const ssize_t size = readlink(path.c_str(), target.data(), target.size());
  if (size <= 0 || static_cast<std::size_t>(size) > wire::max_path) return false;
  header.link_target.assign(target.data(), static_cast<std::size_t>(size));
  replies.send(Type::file, wire::encode(header));
  return true;
}

// Returns false if the entry has more metadata than a header may carry.
bool add_metadata(const std::string& path, wire::FileHeader& header) {
  if (!S_ISREG(header.mode) && !S_ISDIR(header.mode)) return true;
  make_readable(path, header.mode);
  return read_metadata(path, header.metadata);
}

}  // namespace

bool send_file(const Replies& replies, int fd, const wire::FileHeader& header) {
  replies.send(Type::file, wire::encode(header));
  std::array<char, wire::chunk_size> bytes;
  wire::Number left = header.size;
  while (left > 0) {
    const ssize_t count = read(fd, bytes.data(), std::min<std::size_t>(left, bytes.size()));
    if (count <= 0) return false;
    replies.send(Type::file_data, {bytes.data(), static_cast<std::size_t>(count)});
    left -= count;
  }
  return true;
}

const char* FileSender::try_send(const std::string& path, const std::string& name,
                                 const struct stat& status) {
  if (sent_ == wire::max_files) return "too_many";
  wire::FileHeader header{.path = name,
                          .mode = status.st_mode,
                          .modified_seconds = std::max<wire::Number>(status.st_mtim.tv_sec, 0)};
  if (metadata_ == Metadata::send && !add_metadata(path, header)) return "large_metadata";
  if (S_ISREG(status.st_mode)) {
    if (status.st_size > bytes_left_) return "too_large";
    header.size = status.st_size;
    if (!send_regular_file(replies_, path, header)) return "unreadable";
  } else if (S_ISLNK(status.st_mode)) {
    if (!send_link(replies_, path, header)) return "unreadable";
  } else if (S_ISDIR(status.st_mode)) {
    replies_.send(Type::file, wire::encode(header));
  } else {
    return "special";
  }
  ++sent_;
  bytes_left_ -= header.size;
  return nullptr;
}

void FileSender::send(const std::string& path, const std::string& name, const struct stat& status) {
  const char* reason = try_send(path, name, status);
  if (reason == nullptr) return;
  if (omitted_ == wire::max_files) {
    ++unlisted_;
    return;
  }
  ++omitted_;
  replies_.send(Type::omitted, wire::encode(wire::Omitted{name, status.st_size, reason}));
}

void FileSender::finish(wire::Number unreached) {
  replies_.send(Type::done, wire::encode(wire::Count{unlisted_ + unreached}));
}

}  // namespace mayfly::supervisor
