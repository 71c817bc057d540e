#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <utility>

namespace mayfly {

/// A cache of at most `capacity` values, which drops the one that was used longest ago. It is not
/// thread-safe.
template <class Key, class Value, std::size_t capacity = 128>
class RecentValues {
 public:
  /// Returns null if the key has no value. The pointer is valid until the next change.
  [[nodiscard]] Value* find(const Key& key) {
    const auto found = entries_.find(key);
    if (found == entries_.end()) return nullptr;
    found->second.last_use = ++uses_;
    return &found->second.value;
  }

  void put(const Key& key, Value value) {
    entries_.insert_or_assign(key, Entry{std::move(value), ++uses_});
    if (entries_.size() <= capacity) return;
    entries_.erase(std::ranges::min_element(
        entries_, {}, [](const auto& entry) { return entry.second.last_use; }));
  }

  void erase(const Key& key) { entries_.erase(key); }

  /// Erases each value for which `condition(key, value)` holds.
  template <class Condition>
  void erase_if(const Condition& condition) {
    std::erase_if(entries_,
                  [&](const auto& entry) { return condition(entry.first, entry.second.value); });
  }

  void clear() { entries_.clear(); }

 private:
  struct Entry {
    Value value;
    std::uint64_t last_use = 0;
  };

  std::map<Key, Entry> entries_;
  std::uint64_t uses_ = 0;
};

}  // namespace mayfly
