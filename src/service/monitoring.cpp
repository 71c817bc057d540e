// The part of Service that tells an operator about the server's state.

#include <map>

#include "base/log.hpp"
#include "runner/runner_parts.hpp"
#include "service/service.hpp"

namespace mayfly::service {
namespace {

using GaugeValues = std::map<std::string, std::int64_t>;

std::int64_t seconds_of(Timestamp time) { return time.time_since_epoch() / 1s; }

}  // namespace

std::string Service::policy_metrics() const {
  GaugeValues pooled;
  GaugeValues failing;
  GaugeValues hashes;
  for (const RunnerHandle& runner : runners_.all()) {
    const std::string policy = label("policy", runner->policy().name());
    pooled[policy] = static_cast<std::int64_t>(runner->pooled());
    failing[policy] = RunnerParts::of(*runner).pool.is_failing() ? 1 : 0;
    hashes[policy + "," + label("hash", runner->policy().hash())] = 1;
  }
  return metric("mayfly_pool_ready", "gauge", "Sandboxes that wait for code.", pooled) +
         metric("mayfly_pool_failing", "gauge", "1 if the pool's latest start of a sandbox failed.",
                failing) +
         metric("mayfly_policy_info", "gauge", "The hash of each policy that new runs get.",
                hashes) +
         gauge("mayfly_replaced_policies",
               "Policies that a reload has replaced, and that are still in use.",
               runners_.retired_count());
}

std::string Service::expiry_metrics() {
  // Only the keys that expire first are listed, so that the number of series has a bound.
  std::multimap<Timestamp, std::string> by_time;
  if (keys_) {
    for (const auto& [name, time] : keys_->expiries()) by_time.emplace(time, name);
  }
  GaugeValues keys;
  for (const auto& [time, name] : by_time) {
    if (keys.size() < Metrics::max_named_keys) keys[label("key", name)] = seconds_of(time);
  }
  GaugeValues certificate;
  const Timestamp certificate_expiry = certificate_expiry_;
  if (certificate_expiry != Timestamp()) certificate[""] = seconds_of(certificate_expiry);
  return metric("mayfly_key_expiry_timestamp_seconds", "gauge", "When an API key expires.", keys) +
         metric("mayfly_certificate_expiry_timestamp_seconds", "gauge",
                "When the server's TLS certificate expires.", certificate);
}

std::string Service::metrics() {
  const Queue& queue = admission_.queue();
  const auto bytes_in_flight = static_cast<std::size_t>(admission_.budget().used());
  return metrics_.text() + policy_metrics() + expiry_metrics() +
         gauge("mayfly_running", "Runs under way.", queue.running()) +
         gauge("mayfly_queued", "Requests that wait for their turn.", queue.waiting()) +
         gauge("mayfly_sessions", "Open sessions.", sessions_.size()) + pause_space_.metrics() +
         gauge("mayfly_in_flight_bytes", "Bytes held or set aside for bodies and results.",
               bytes_in_flight);
}

void Service::record_reload(const Expected<void>& outcome) {
  const std::vector<RunnerHandle> runners = runners_.all();
  Json record{{"event", "reload"}};
  for (const RunnerHandle& runner : runners) {
    record["policies"][runner->policy().name()] = runner->policy().hash();
  }
  if (!outcome) {
    record["error"] = {{"code", outcome.error().code}, {"message", outcome.error().message}};
  }
  const auto logged = RunnerParts::of(*runners.front()).pipeline.record(std::move(record));
  if (!logged) log::warn(logged.error().message);
  metrics_.count_reload(outcome.has_value());
}

}  // namespace mayfly::service
