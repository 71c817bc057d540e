#include "service/runners.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "runner/runner_parts.hpp"
#include "service/admission.hpp"

namespace mayfly::service {
namespace {

constexpr Millis retired_check_interval = 250ms;

const std::string& policy_name(const RunnerHandle& runner) { return runner->policy().name(); }

}  // namespace

Runners::Runners(std::vector<Runner> runners, bool has_keys,
                 std::vector<std::string> private_policies)
    : has_keys_(has_keys),
      private_policies_(std::move(private_policies)),
      default_policy_(runners.front().policy().name()) {
  for (Runner& runner : runners) current_.push_back(std::make_shared<Runner>(std::move(runner)));
}

std::vector<RunnerHandle> Runners::all() const {
  const std::lock_guard lock(mutex_);
  return current_;
}

RunnerHandle Runners::named(const std::string& policy) const {
  const std::lock_guard lock(mutex_);
  return *std::ranges::find(current_, policy, policy_name);
}

bool Runners::may_use(const Key& key, const std::string& policy) const {
  if (key.is_for_metrics || std::ranges::count(private_policies_, policy) > 0) return false;
  if (!has_keys_) return true;
  if (key.policies.empty()) return policy == default_policy_;
  return std::ranges::count(key.policies, policy) > 0;
}

std::vector<RunnerHandle> Runners::usable_by(const Key& key) const {
  std::vector<RunnerHandle> usable = all();
  std::erase_if(usable,
                [&](const RunnerHandle& runner) { return !may_use(key, policy_name(runner)); });
  return usable;
}

Expected<RunnerHandle> Runners::find(const Key& key, const std::string& policy) const {
  const std::string& name = policy.empty() ? default_policy_ : policy;
  const std::vector<RunnerHandle> runners = all();
  const auto found = std::ranges::find(runners, name, policy_name);
  if (found != runners.end() && may_use(key, name)) return *found;

  std::vector<std::string> choices;
  for (const RunnerHandle& runner : usable_by(key)) choices.push_back(policy_name(runner));
  const std::string fix = choices.empty()
                              ? "Ask for a key that has one of the server's policies."
                              : fmt::format("Set 'policy' to one of: {}.", join(choices));
  if (found == runners.end())
    return fail("unknown_policy", "the server has no policy " + quote(name), fix);
  return fail("forbidden", "this key may not use the policy " + quote(name), fix);
}

std::int64_t Runners::largest_memory() const {
  std::int64_t largest = 0;
  for (const RunnerHandle& runner : all())
    largest = std::max(largest, sandbox_memory(runner->policy()));
  return largest;
}

void Runners::replace(std::vector<Runner> newer) {
  const std::lock_guard lock(mutex_);
  if (!reaper_.joinable()) {
    reaper_ = std::jthread([this](const std::stop_token& stop) {
      while (sleep_for(retired_check_interval, stop)) destroy_unused();
    });
  }
  for (Runner& runner : newer) {
    const std::string name = runner.policy().name();
    RunnerHandle& place = *std::ranges::find(current_, name, policy_name);
    RunnerParts::of(*place).pool.close();
    RunnerParts::of(runner).pool.count_as_filled();
    retired_.push_back(std::exchange(place, std::make_shared<Runner>(std::move(runner))));
  }
}

std::size_t Runners::retired_count() const {
  const std::lock_guard lock(mutex_);
  return retired_.size();
}

// A runner's destructor waits for the engine, so it runs here, and outside the lock. Nothing can
// get a handle to a retired runner except by copying one, so a count of one stays one.
void Runners::destroy_unused() {
  std::vector<RunnerHandle> unused;
  const std::lock_guard lock(mutex_);
  for (RunnerHandle& runner : retired_) {
    if (runner.use_count() == 1) unused.push_back(std::move(runner));
  }
  std::erase(retired_, nullptr);
}

}  // namespace mayfly::service
