#include "service/pending_tool_calls.hpp"

#include "base/fail.hpp"
#include "base/scope_exit.hpp"

namespace mayfly::service {

Expected<std::string> PendingToolCalls::wait_for_answer(const Key& owner, const ToolCall& call,
                                                        const std::function<void()>& announce) {
  const Name name{owner.id, call.run, call.call};
  Waiter waiter;
  std::unique_lock lock(mutex_);
  waiters_[name] = &waiter;
  const ScopeExit leave([&] { waiters_.erase(name); });
  announce();
  if (!waiter.answered.wait(lock, call.stop, [&] { return waiter.answer.has_value(); })) {
    return cancelled();
  }
  return std::move(*waiter.answer);
}

Expected<void> PendingToolCalls::answer(const Key& key, const std::string& run, std::int64_t call,
                                        Expected<std::string> result) {
  const std::lock_guard lock(mutex_);
  const auto waiting = waiters_.extract({key.id, run, call});
  if (!waiting) {
    return fail("not_found",
                "no such tool call is waiting: it has been answered, its time is up, or its run is "
                "another key's",
                "Answer each tool_call event once, with its run and call, from the run's key.");
  }
  waiting.mapped()->answer = std::move(result);
  waiting.mapped()->answered.notify_one();
  return {};
}

}  // namespace mayfly::service
