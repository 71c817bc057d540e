#include "egress/ledger.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace mayfly::egress {
namespace {

constexpr std::size_t max_warnings = 10;

// A run that stays within its connection limit needs no more audit records than this. Without a
// bound, a guest could fill the audit log.
std::int64_t max_records(const Network& limits) {
  constexpr std::int64_t per_connection = 3;
  constexpr std::int64_t spare = 8;
  return per_connection * limits.connections + spare;
}

}  // namespace

void Ledger::begin_run(Recorder recorder, bool open) {
  std::shared_ptr<const Recorder> swapped;
  if (recorder) swapped = std::make_shared<const Recorder>(std::move(recorder));

  const std::lock_guard lock(mutex_);
  // After the swap, the previous recorder is destroyed only once the mutex is released.
  recorder_.swap(swapped);
  closed_reason_ = open ? "" : "the request has turned the network off";
  connections_ = 0;
  bytes_ = 0;
  records_ = 0;
  opened_.notify_all();
}

std::vector<std::string> Ledger::end_run() {
  const std::lock_guard lock(mutex_);
  closed_reason_ = between_runs;
  std::vector<std::string> warnings;
  warnings.swap(warnings_);
  return warnings;
}

bool Ledger::while_open(const std::function<void()>& action, Deadline deadline,
                        const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const auto is_open = [this] { return closed_reason_.empty(); };
  if (!opened_.wait_until(lock, stop, deadline, is_open)) return false;
  action();
  return true;
}

std::string Ledger::add_connection() {
  const std::lock_guard lock(mutex_);
  std::string refusal = byte_limit_refusal();
  if (!refusal.empty()) return refusal;
  if (!closed_reason_.empty()) return std::string(closed_reason_);
  ++connections_;
  if (connections_ <= limits_.connections) return {};
  return fmt::format("the run has made its {} connections (network.connections)",
                     limits_.connections);
}

std::string Ledger::add_bytes(std::size_t count) {
  const std::lock_guard lock(mutex_);
  bytes_ += static_cast<std::int64_t>(count);
  return byte_limit_refusal();
}

bool Ledger::record(const Decision& decision) {
  std::shared_ptr<const Recorder> recorder;
  {
    const std::lock_guard lock(mutex_);
    if (!recorder_) return false;
    ++records_;
    if (records_ > max_records(limits_)) return false;
    if (!decision.refusal.empty()) add_warning(decision);
    recorder = recorder_;
  }
  // The audit write happens outside the mutex, so a slow disk delays only this connection.
  return (*recorder)(decision);
}

std::string Ledger::byte_limit_refusal() const {
  if (bytes_ <= limits_.bytes.count) return {};
  return fmt::format("the run has moved its {} (network.bytes)", format_size(limits_.bytes));
}

void Ledger::add_warning(const Decision& refused) {
  if (warnings_.size() >= max_warnings) return;
  std::string warning = fmt::format("the connection to {} was refused: {}",
                                    to_string(refused.destination), refused.refusal);
  if (std::ranges::count(warnings_, warning) == 0) warnings_.push_back(std::move(warning));
}

}  // namespace mayfly::egress
