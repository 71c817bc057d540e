#include "service/admission.hpp"

#include <fmt/core.h>

#include "base/fail.hpp"
#include "plan/machine_memory.hpp"
#include "policy/spec.hpp"

namespace mayfly::service {

Admission::Admission(const Limits& limits)
    : run_rates_(limits.user_rate, limits.key_rate),
      file_rates_(limits.user_rate, limits.key_rate),
      queue_(limits.queue),
      budget_(limits.bytes, limits.sharing, [this] { queue_.reconsider(); }) {}

Expected<Claim> Admission::admit(Caller& caller, const std::string& end_user, Allowance allowance,
                                 const Cost& cost) {
  const auto counted = count(caller, end_user, allowance);
  if (!counted) return failure(counted);
  return wait(caller, end_user, allowance, cost);
}

Expected<void> Admission::count(Caller& caller, const std::string& end_user, Allowance allowance) {
  const auto delay = limiter_for(allowance).admit(caller.key.name, end_user, Clock::now());
  if (delay <= 0s) return {};
  const auto seconds = std::chrono::ceil<std::chrono::seconds>(delay);
  caller.retry_after = seconds;
  return fail_retryable("rate_limited", "this key or end user has passed its rate",
                        fmt::format("Try again in {}s.", seconds.count()));
}

Expected<Claim> Admission::wait(Caller& caller, const std::string& end_user, Allowance allowance,
                                const Cost& cost) {
  auto slot = queue_.enter(queue_entry(caller, end_user, cost), caller.stop);
  if (!slot && slot.error().code != "cancelled") refund(caller, end_user, allowance);
  return slot;
}

void Admission::refund(const Caller& caller, const std::string& end_user, Allowance allowance) {
  limiter_for(allowance).refund(caller.key.name, end_user);
}

RateLimiter& Admission::limiter_for(Allowance allowance) {
  return allowance == Allowance::runs ? run_rates_ : file_rates_;
}

Cost cost_of_single_run(const Policy& policy) {
  return {.memory = sandbox_memory(policy), .reply_bytes = policy.max_result_bytes()};
}

std::int64_t sandbox_memory(const Policy& policy) {
  const PolicySpec& spec = spec_of(policy);
  return memory_on_host(spec, spec.limits.memory).count;
}

Queue::Entry queue_entry(Caller& caller, const std::string& end_user, const Cost& cost) {
  return {.key = caller.key.name,
          .end_user = end_user,
          .cost = cost,
          .account = &caller.account,
          .max_wait = caller.max_wait,
          .needs_core = caller.needs_core};
}

}  // namespace mayfly::service
