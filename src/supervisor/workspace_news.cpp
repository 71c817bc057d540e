#include "supervisor/workspace_news.hpp"

namespace mayfly::supervisor {
namespace {

// A folder's time changes with each file in it, and is not kept.
Stamp stamp_of_entry(const std::string& path, struct stat& status) {
  if (S_ISDIR(status.st_mode)) return {.mode = status.st_mode};
  Stamp stamp = settled_stamp_of(path, status);
  stamp.mode = status.st_mode;
  return stamp;
}

}  // namespace

void WorkspaceNews::mark_as_sent() {
  walk("", wire::max_path, [&](const std::string& path, struct stat& status) {
    sent_[path] = stamp_of_entry(path, status);
  });
}

void WorkspaceNews::find_differences() {
  std::map<std::string, Stamp> unchanged;
  unreached_ = walk("", wire::max_path, [&](const std::string& path, struct stat& status) {
    auto earlier = sent_.extract(path);
    if (earlier && earlier.mapped() == stamp_of_entry(path, status)) {
      unchanged.insert(std::move(earlier));
    } else {
      unsent_.push_back({.path = path});
    }
  });
  // The walk has not seen the entries that are left.
  for (const auto& [path, stamp] : sent_) unsent_.push_back({.path = path, .is_gone = true});
  sent_ = std::move(unchanged);
}

void WorkspaceNews::send_entry(const Difference& entry, const Replies& replies,
                               FileSender& sender) {
  const std::string& path = entry.path;
  struct stat status {};
  if (entry.is_gone || lstat(path.c_str(), &status) != 0) {
    replies.send(wire::Type::removed, path);
    return;
  }
  sent_[path] = stamp_of_entry(path, status);
  sender.send(path, path, status);
}

void WorkspaceNews::send(const Replies& replies, wire::Number byte_limit) {
  if (!is_sending_) find_differences();
  FileSender sender(replies, byte_limit, FileSender::Metadata::skip);
  std::size_t count = 0;
  while (count < wire::max_files && !unsent_.empty()) {
    send_entry(unsent_.front(), replies, sender);
    unsent_.pop_front();
    ++count;
  }
  is_sending_ = count == wire::max_files;
  sender.finish(unreached_);
}

}  // namespace mayfly::supervisor
