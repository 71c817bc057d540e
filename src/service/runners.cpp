#include "service/runners.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "service/admission.hpp"

namespace mayfly::service {

Runners::Runners(std::vector<Runner> runners, bool has_keys,
                 std::vector<std::string> private_policies)
    : runners_(std::move(runners)),
      has_keys_(has_keys),
      private_policies_(std::move(private_policies)) {}

Runner& Runners::named(const std::string& policy) {
  return *std::ranges::find_if(
      runners_, [&](const Runner& runner) { return runner.policy().name() == policy; });
}

bool Runners::may_use(const Key& key, const Runner& runner) const {
  if (std::ranges::count(private_policies_, runner.policy().name()) > 0) return false;
  if (!has_keys_) return true;
  if (key.policies.empty()) return &runner == &runners_.front();
  return std::ranges::count(key.policies, runner.policy().name()) > 0;
}

std::vector<Runner*> Runners::usable_by(const Key& key) {
  std::vector<Runner*> usable;
  for (Runner& runner : runners_) {
    if (may_use(key, runner)) usable.push_back(&runner);
  }
  return usable;
}

Expected<Runner*> Runners::find(const Key& key, const std::string& policy) {
  const std::string& name = policy.empty() ? runners_.front().policy().name() : policy;
  const auto found = std::ranges::find_if(
      runners_, [&](const Runner& runner) { return runner.policy().name() == name; });
  if (found != runners_.end() && may_use(key, *found)) return &*found;

  std::vector<std::string> choices;
  for (const Runner* runner : usable_by(key)) choices.push_back(runner->policy().name());
  const std::string fix = choices.empty()
                              ? "Ask for a key that has one of the server's policies."
                              : fmt::format("Set 'policy' to one of: {}.", join(choices));
  if (found == runners_.end())
    return fail("unknown_policy", "the server has no policy " + quote(name), fix);
  return fail("forbidden", "this key may not use the policy " + quote(name), fix);
}

std::int64_t Runners::largest_memory() const {
  std::int64_t largest = 0;
  for (const Runner& runner : runners_)
    largest = std::max(largest, sandbox_memory(runner.policy()));
  return largest;
}

}  // namespace mayfly::service
