#include "server/adapters/judge0/archive.hpp"

#include "base/crypto.hpp"

namespace mayfly::server::judge0 {
namespace {

std::int64_t size_of(const Json& record) {
  std::int64_t size = 0;
  for (const Json& value : record)
    size += value.is_string() ? std::ssize(value.get_ref<const std::string&>()) : 0;
  return size;
}

// In a UUID's shape, which clients' databases expect.
std::string new_token() {
  std::string token = random_hex(16);
  token[12] = '4';
  token[16] = '8';
  for (const std::size_t at : {20, 16, 12, 8}) token.insert(at, 1, '-');
  return token;
}

}  // namespace

std::optional<std::string> Archive::add(const std::string& owner, Json record) {
  std::string token = new_token();
  record["token"] = token;
  const std::lock_guard lock(mutex_);
  if (entries_.size() - finished_.size() >= limits_.unfinished ||
      unfinished_[owner] >= limits_.unfinished_per_owner ||
      unfinished_bytes_ + size_of(record) > limits_.unfinished_bytes) {
    return std::nullopt;
  }
  ++unfinished_[owner];
  unfinished_bytes_ += size_of(record);
  entries_[token] = {owner, std::move(record)};
  return token;
}

void Archive::leave_unfinished(const Entry& entry) {
  if (--unfinished_[entry.owner] == 0) unfinished_.erase(entry.owner);
  unfinished_bytes_ -= size_of(entry.record);
}

void Archive::update(const std::string& token, const Json& fields, Deadline now) {
  const std::lock_guard lock(mutex_);
  Entry& entry = entries_.at(token);
  const bool finishes = fields.contains("finished_at");
  if (finishes) leave_unfinished(entry);
  entry.record.update(fields);
  if (!finishes) return;
  finished_bytes_ += size_of(entry.record);
  finished_.emplace_back(now + limits_.kept, token);
  forget_old(now);
}

void Archive::drop(const std::string& token) {
  const std::lock_guard lock(mutex_);
  leave_unfinished(entries_.at(token));
  entries_.erase(token);
}

void Archive::forget_old(Deadline now) {
  while (!finished_.empty() &&
         (now >= finished_.front().first || finished_.size() > limits_.finished ||
          finished_bytes_ > limits_.finished_bytes)) {
    finished_bytes_ -= size_of(entries_.extract(finished_.front().second).mapped().record);
    finished_.pop_front();
  }
}

std::optional<Json> Archive::find(const std::string& owner, const std::string& token,
                                  Deadline now) {
  const std::lock_guard lock(mutex_);
  forget_old(now);
  const auto found = entries_.find(token);
  return found != entries_.end() && found->second.owner == owner
             ? std::optional<Json>(std::in_place, found->second.record)
             : std::nullopt;
}

}  // namespace mayfly::server::judge0
