#include "service/key_ring.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <cstdlib>

#include "base/crypto.hpp"
#include "base/fail.hpp"
#include "base/log.hpp"
#include "base/time.hpp"

namespace mayfly::service {

Expected<std::optional<Key>> KeyRing::find_by_hash(const std::string& hash) {
  const auto snapshot = current();
  if (!snapshot->keys) return failure(snapshot->keys);
  // Every key is compared, so that the time taken does not tell which one matched.
  std::optional<Key> found;
  for (const Key& key : *snapshot->keys) {
    if (equal_in_constant_time(key.sha256, hash)) found = key;
  }
  return found;
}

std::shared_ptr<const KeyRing::Snapshot> KeyRing::current() {
  struct stat status {};
  stat(path_.c_str(), &status);
  const std::string stamp = fmt::format("{} {} {}.{}", status.st_ino, status.st_size,
                                        status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
  std::shared_ptr<const Snapshot> known;
  {
    const std::lock_guard lock(mutex_);
    known = snapshot_;
  }
  const bool changed = !known || known->stamp != stamp;
  if (!changed && known->was_settled && known->keys) return known;

  // File times tick coarsely, so a file that has only just changed may change again unseen.
  const bool is_settled = std::abs(unix_seconds() - status.st_ctim.tv_sec) > 1;
  auto fresh = std::make_shared<const Snapshot>(Snapshot{stamp, is_settled, read_keys(path_)});
  if (changed && !fresh->keys) log::warn(fresh->keys.error().message);
  const std::lock_guard lock(mutex_);
  snapshot_ = fresh;
  return fresh;
}

}  // namespace mayfly::service
