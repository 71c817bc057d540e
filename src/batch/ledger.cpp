#include "batch/ledger.hpp"

#include <algorithm>

#include "batch/short_hash.hpp"

namespace mayfly::batch {
namespace {

std::uint64_t key_of(const Json& id) { return short_hash(dump_exact(id)); }

}  // namespace

void Ledger::add_result(const Json& id, const Result& result) {
  const auto index = std::ranges::find(statuses_, result.status) - statuses_.begin();
  if (index == std::ssize(statuses_)) statuses_.push_back(result.status);
  Record& record = records_[key_of(id)];
  record.request_hash = result.request_hash;
  record.status = static_cast<std::uint8_t>(index);
}

std::optional<Ledger::Result> Ledger::find_result(const Json& id) const {
  const auto found = records_.find(key_of(id));
  if (found == records_.end() || found->second.status == 0) return std::nullopt;
  const Record& record = found->second;
  return Result{.status = statuses_.at(record.status), .request_hash = record.request_hash};
}

std::size_t Ledger::count_use(const Json& id) {
  Record& record = records_[key_of(id)];
  ++record.uses;
  return record.uses;
}

std::size_t Ledger::unused_results() const {
  const auto is_unused = [](const auto& item) { return item.second.uses == 0; };
  return static_cast<std::size_t>(std::ranges::count_if(records_, is_unused));
}

}  // namespace mayfly::batch
