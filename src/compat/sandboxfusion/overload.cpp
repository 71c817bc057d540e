#include "compat/sandboxfusion/overload.hpp"

#include <algorithm>
#include <cmath>

#include "policy/spec.hpp"
#include "request/limits.hpp"

namespace mayfly::compat::sandboxfusion {
namespace {

// What verl adds to the two timeouts.
constexpr Millis client_allowance = 10s;
// The request and the reply need time to travel, and a busy client to read.
constexpr Millis transfer_allowance = 4s;
// A sandbox needs time to start, and to hand over its output.
constexpr Millis sandbox_allowance = 2s;

// A program with a smaller share of a core was asleep, and one with a larger share lacked nothing.
constexpr double sleeping_share = 0.05;
constexpr double whole_core_share = 0.9;

}  // namespace

Millis longest_run(const Request& request, const Policy& policy) {
  const Millis run = request.timeout.value_or(policy.timeout());
  const PolicySpec& spec = spec_of(policy);
  const auto language = spec.languages.find(find_language(spec, request.language));
  if (language == spec.languages.end() || language->second.compile.empty()) return run;
  return request.compile_timeout.value_or(policy.compile_timeout()) + run;
}

TimePlan plan_time(double asked_seconds, Millis longest_run) {
  const double answer_millis =
      asked_seconds * 1000 + to_millis(client_allowance - transfer_allowance);
  const Millis answer_within(
      std::llround(std::clamp(answer_millis, 0.0, to_millis(max_retry_wait))));
  return {.answer_within = answer_within,
          .max_wait = std::max(answer_within - longest_run - sandbox_allowance, 0ms)};
}

bool may_have_lacked_cpu(const Result& result) {
  if (result.status != Status::timeout) return false;
  return result.cpu_ms > sleeping_share * result.wall_ms &&
         result.cpu_ms < whole_core_share * result.wall_ms;
}

void count_cpu_time_only(Request& request, const Policy& policy) {
  const Millis timeout = request.timeout.value_or(policy.timeout());
  request.cpu_time = Millis(std::llround(to_millis(timeout) * std::max(policy.cpus(), 1.0)));
  request.timeout = policy.timeout();
  request.compile_timeout = policy.compile_timeout();
}

bool overslept(const Result& result, Millis timeout) {
  if (result.stopped_compiling) return false;
  return result.wall_ms > to_millis(timeout) && result.cpu_ms <= sleeping_share * result.wall_ms;
}

void RefusedRequests::add(const std::string& key, const std::string& hash, Deadline now) {
  const std::lock_guard lock(mutex_);
  std::deque<Refusal>& refusals = by_key_[key];
  refusals.push_back({.hash = hash, .expires = now + kept});
  if (refusals.size() > max_per_key) refusals.pop_front();
}

bool RefusedRequests::contains(const std::string& key, const std::string& hash, Deadline now) {
  const std::lock_guard lock(mutex_);
  forget_expired(now);
  const auto found = by_key_.find(key);
  if (found == by_key_.end()) return false;
  const std::deque<Refusal>& refusals = found->second;
  return std::ranges::find(refusals, hash, &Refusal::hash) != refusals.end();
}

void RefusedRequests::forget_expired(Deadline now) {
  for (auto& [key, refusals] : by_key_) {
    while (!refusals.empty() && refusals.front().expires <= now) refusals.pop_front();
  }
  std::erase_if(by_key_, [](const auto& entry) { return entry.second.empty(); });
}

}  // namespace mayfly::compat::sandboxfusion
