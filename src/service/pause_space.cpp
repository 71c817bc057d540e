#include "service/pause_space.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "service/metrics.hpp"

namespace mayfly::service {

Expected<Bytes> PauseSpace::room_for(const Key& key) const {
  const std::lock_guard lock(mutex_);
  return check_room(key.id, {});
}

Expected<Claim> PauseSpace::claim(const Key& key, Bytes files) {
  const std::lock_guard lock(mutex_);
  if (const auto room = check_room(key.id, files); !room) return failure(room);
  const std::int64_t bytes = files.count + record_size.count;
  add(key.id, {.sessions = 1, .bytes = bytes});
  return Claim([this, key_id = key.id, bytes] {
    const std::lock_guard release_lock(mutex_);
    add(key_id, {.sessions = -1, .bytes = -bytes});
  });
}

Expected<Bytes> PauseSpace::check_room(const std::string& key_id, Bytes files) const {
  const Use use = by_key_.contains(key_id) ? by_key_.at(key_id) : Use();
  if (static_cast<std::size_t>(use.sessions) >= limits_.per_key) {
    return fail("pause_refused",
                fmt::format("this key has its {} paused sandboxes", limits_.per_key),
                "Kill one, or raise --max-paused.");
  }
  const Bytes left_for_key{limits_.key_size.count - use.bytes - record_size.count};
  if (files > left_for_key) {
    return fail("pause_refused",
                fmt::format("this key's paused sandboxes would take more than {}",
                            format_size(limits_.key_size)),
                "Kill one, or raise --paused-key-size.");
  }
  const Bytes left_for_all{limits_.total_size.count - total_.bytes - record_size.count};
  if (files > left_for_all) {
    return fail("pause_refused",
                fmt::format("the server's paused sandboxes would take more than {}",
                            format_size(limits_.total_size)),
                "Kill one, or raise --paused-total-size.");
  }
  return std::min(left_for_key, left_for_all);
}

void PauseSpace::add(const std::string& key_id, const Use& change) {
  for (Use* sum : {&total_, &by_key_[key_id]}) {
    sum->sessions += change.sessions;
    sum->bytes += change.bytes;
  }
  if (by_key_[key_id].sessions == 0) by_key_.erase(key_id);
}

std::string PauseSpace::metrics() const {
  const std::lock_guard lock(mutex_);
  return gauge("mayfly_paused", "Paused sandboxes.", static_cast<std::size_t>(total_.sessions)) +
         gauge("mayfly_paused_bytes", "Bytes held for paused sandboxes.",
               static_cast<std::size_t>(total_.bytes));
}

}  // namespace mayfly::service
