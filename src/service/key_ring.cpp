#include "service/key_ring.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <cstdlib>

#include "base/crypto.hpp"
#include "base/fail.hpp"
#include "base/log.hpp"
#include "base/time.hpp"

namespace mayfly::service {
namespace {

std::optional<Key> find_live_key(const StoredKeys& keys, const std::string& id) {
  for (const StoredKey& stored : keys) {
    if (stored.key.id == id && !stored.has_expired(timestamp_now())) return stored.key;
  }
  return std::nullopt;
}

}  // namespace

Expected<std::optional<Key>> KeyRing::find_by_secret(std::string_view secret) {
  const auto snapshot = current();
  if (!snapshot->keys) return failure(snapshot->keys);
  const std::string hash = sha256(secret);
  const Timestamp now = timestamp_now();
  // Every secret is compared, so that the time taken does not tell which one matched.
  std::optional<Key> found;
  for (const StoredKey& stored : *snapshot->keys) {
    bool matches = equal_in_constant_time(stored.sha256, hash);
    for (const OldSecret& old : stored.old_secrets) {
      if (equal_in_constant_time(old.sha256, hash) && now < old.expires) matches = true;
    }
    if (matches && !stored.has_expired(now)) found = stored.key;
  }
  return found;
}

Expected<std::optional<Key>> KeyRing::find_by_id(const std::string& id) {
  const auto snapshot = current();
  if (!snapshot->keys) return failure(snapshot->keys);
  return find_live_key(*snapshot->keys, id);
}

bool KeyRing::has_ended(const std::string& id) {
  const auto snapshot = current();
  return snapshot->was_settled && snapshot->keys && !find_live_key(*snapshot->keys, id);
}

std::map<std::string, Timestamp> KeyRing::expiries() {
  const auto snapshot = current();
  std::map<std::string, Timestamp> times;
  if (!snapshot->keys) return times;
  for (const StoredKey& stored : *snapshot->keys) {
    if (stored.expires) times[stored.key.name] = *stored.expires;
  }
  return times;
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
