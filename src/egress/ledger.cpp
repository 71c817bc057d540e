#include "egress/ledger.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace mayfly::egress {

void Ledger::begin_run(Recorder recorder, bool open) {
  const std::lock_guard lock(mutex_);
  recorder_ = std::move(recorder);
  closed_ = open ? "" : "the request has turned the network off";
  connections_ = bytes_ = records_ = 0;
  opened_.notify_all();
}

bool Ledger::while_open(const std::function<void()>& action, Deadline deadline,
                        const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (!opened_.wait_until(lock, stop, deadline, [&] { return closed_.empty(); })) return false;
  action();
  return true;
}

std::vector<std::string> Ledger::end_run() {
  const std::lock_guard lock(mutex_);
  closed_ = between_runs;
  return std::exchange(warnings_, {});
}

std::string Ledger::add_connection() {
  if (std::string refusal = add_bytes(0); !refusal.empty()) return refusal;
  const std::lock_guard lock(mutex_);
  if (!closed_.empty()) return std::string(closed_);
  if (++connections_ <= limits_.connections) return {};
  return fmt::format("the run has made its {} connections (network.connections)",
                     limits_.connections);
}

std::string Ledger::add_bytes(std::size_t count) {
  const std::lock_guard lock(mutex_);
  bytes_ += static_cast<std::int64_t>(count);
  if (bytes_ <= limits_.bytes.count) return {};
  return fmt::format("the run has moved its {} (network.bytes)", format_size(limits_.bytes));
}

bool Ledger::record(const Decision& decision) {
  const std::lock_guard lock(mutex_);
  // Enough for all that a run within its limit can cause; past that, a guest could fill the log.
  if (!recorder_ || ++records_ > 3 * limits_.connections + 8) return false;
  const std::string warning = fmt::format("the connection to {} was refused: {}",
                                          to_string(decision.destination), decision.refusal);
  if (!decision.refusal.empty() && warnings_.size() < 10 &&
      std::ranges::count(warnings_, warning) == 0)
    warnings_.push_back(warning);
  return recorder_(decision);
}

}  // namespace mayfly::egress
