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

void add_if_new(std::vector<std::string>& warnings, const std::string& warning) {
  if (warnings.size() >= max_warnings || std::ranges::count(warnings, warning) > 0) return;
  warnings.push_back(warning);
}

}  // namespace

Ledger::RunId Ledger::begin_run(Recorder recorder, bool open) {
  Run run{.recorder = nullptr, .is_open = open};
  if (recorder) run.recorder = std::make_shared<const Recorder>(std::move(recorder));

  // The previous recorder is destroyed only once the mutex is released.
  std::shared_ptr<const Recorder> previous;
  const std::lock_guard lock(mutex_);
  previous = recorder_;
  run.warnings.swap(warnings_between_runs_);
  ++last_run_;
  runs_.emplace(last_run_, std::move(run));
  connections_ = 0;
  bytes_ = 0;
  records_ = 0;
  follow_runs();
  return last_run_;
}

std::vector<std::string> Ledger::end_run(RunId id) {
  // This run's recorder, too, is destroyed only once the mutex is released.
  decltype(runs_)::node_type ended;
  const std::lock_guard lock(mutex_);
  ended = runs_.extract(id);
  follow_runs();
  return std::move(ended.mapped().warnings);
}

void Ledger::follow_runs() {
  if (runs_.empty()) {
    closed_reason_ = between_runs;
    return;
  }
  recorder_ = runs_.rbegin()->second.recorder;
  const bool is_open =
      std::ranges::all_of(runs_, [](const auto& run) { return run.second.is_open; });
  closed_reason_ = is_open ? "" : "the request has turned the network off";
  opened_.notify_all();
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
  const std::string warning = fmt::format("the connection to {} was refused: {}",
                                          to_string(refused.destination), refused.refusal);
  if (runs_.empty()) add_if_new(warnings_between_runs_, warning);
  for (auto& [id, run] : runs_) add_if_new(run.warnings, warning);
}

}  // namespace mayfly::egress
