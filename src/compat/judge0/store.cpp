#include "compat/judge0/store.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/crypto.hpp"

namespace mayfly::compat::judge0 {
namespace {

std::int64_t text_size(const Json& record) {
  std::int64_t size = 0;
  for (const Json& value : record) {
    if (value.is_string()) size += std::ssize(value.get_ref<const std::string&>());
  }
  return size;
}

// Clients' databases expect a version 4 UUID.
std::string new_token() {
  const std::string hex = random_hex(15);
  return fmt::format("{}-{}-4{}-8{}-{}", hex.substr(0, 8), hex.substr(8, 4), hex.substr(12, 3),
                     hex.substr(15, 3), hex.substr(18));
}

}  // namespace

std::optional<std::string> Store::add(const std::string& owner, Json record) {
  std::string token = new_token();
  record["token"] = token;
  const std::int64_t bytes = text_size(record);
  const std::lock_guard lock(mutex_);
  const Usage& own = owners_[owner].unfinished;
  const bool owner_is_full = own.count >= limits_.unfinished_per_owner ||
                             own.bytes + bytes > limits_.unfinished_bytes_per_owner;
  const bool store_is_full = unfinished_.count >= limits_.unfinished ||
                             unfinished_.bytes + bytes > limits_.unfinished_bytes;
  if (owner_is_full || store_is_full) return std::nullopt;
  Entry& entry = entries_[token];
  entry = {.owner = owner, .record = std::move(record), .bytes = bytes};
  count_unfinished(entry, +1);
  return token;
}

void Store::update(const std::string& token, const Json& fields, Deadline now) {
  const std::lock_guard lock(mutex_);
  Entry& entry = entries_.at(token);
  entry.record.update(fields);
  if (!fields.contains("finished_at")) return;
  count_unfinished(entry, -1);
  entry.bytes = text_size(entry.record);
  count_finished(entry, +1);
  owners_[entry.owner].finish_order.push_back({.expires = now + limits_.kept, .token = token});
  forget_expired(now);
  enforce_limits();
}

void Store::drop(const std::string& token) {
  const std::lock_guard lock(mutex_);
  count_unfinished(entries_.at(token), -1);
  entries_.erase(token);
}

std::optional<Json> Store::find(const std::string& owner, const std::string& token, Deadline now) {
  const std::lock_guard lock(mutex_);
  forget_expired(now);
  const auto found = entries_.find(token);
  if (found == entries_.end() || found->second.owner != owner) return std::nullopt;
  return std::make_optional<Json>(found->second.record);
}

std::int64_t Store::size_of(const std::string& owner, const std::string& token) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(token);
  if (found == entries_.end() || found->second.owner != owner) return 0;
  return found->second.bytes;
}

void Store::count_unfinished(const Entry& entry, int change) {
  for (Usage* usage : {&unfinished_, &owners_[entry.owner].unfinished}) {
    usage->count += change;
    usage->bytes += change * entry.bytes;
  }
}

void Store::count_finished(const Entry& entry, int change) {
  for (Usage* usage : {&finished_, &owners_[entry.owner].finished}) {
    usage->count += change;
    usage->bytes += change * entry.bytes;
  }
}

void Store::forget_oldest(Owner& owner) {
  const auto oldest = entries_.find(owner.finish_order.front().token);
  count_finished(oldest->second, -1);
  entries_.erase(oldest);
  owner.finish_order.pop_front();
}

void Store::forget_expired(Deadline now) {
  for (auto& [name, owner] : owners_) {
    while (!owner.finish_order.empty() && now >= owner.finish_order.front().expires)
      forget_oldest(owner);
  }
  std::erase_if(owners_, [](const auto& named) {
    return named.second.unfinished.count == 0 && named.second.finished.count == 0;
  });
}

void Store::enforce_limits() {
  const auto count_held = [](const auto& named) { return named.second.finished.count; };
  const auto bytes_held = [](const auto& named) { return named.second.finished.bytes; };
  while (finished_.count > limits_.finished)
    forget_oldest(std::ranges::max_element(owners_, {}, count_held)->second);
  while (finished_.bytes > limits_.finished_bytes)
    forget_oldest(std::ranges::max_element(owners_, {}, bytes_held)->second);
}

}  // namespace mayfly::compat::judge0
