#include "server/dispatcher.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace mayfly::server {
namespace {

constexpr Millis max_queue_wait = 2min;

}  // namespace

Dispatcher::Dispatcher(const DispatchOptions& options)
    : has_keys_(options.has_keys),
      session_limits_(options.session),
      limiter_(options.user_rate, options.key_rate),
      queue_(options.max_running, options.max_waiting, max_queue_wait, options.max_memory),
      refusals_(options.runner.audit_file),
      sessions_(options.max_sessions) {
  for (const Policy& policy : options.policies) runners_.emplace_back(policy, options.runner);
}

std::vector<Runner*> Dispatcher::runners_for(const Key& key) {
  std::vector<Runner*> usable;
  for (Runner& runner : runners_) {
    const bool given = key.policies.empty()
                           ? &runner == &runners_.front()
                           : std::ranges::count(key.policies, runner.policy().name()) > 0;
    if (given || !has_keys_) usable.push_back(&runner);
  }
  return usable;
}

Expected<Runner*> Dispatcher::runner_for(const Key& key, const std::string& policy) {
  const std::string& name = policy.empty() ? runners_.front().policy().name() : policy;
  std::vector<std::string> usable;
  for (Runner* runner : runners_for(key)) {
    if (runner->policy().name() == name) return runner;
    usable.push_back(runner->policy().name());
  }
  const std::string fix = usable.empty() ? "Ask for a key that has one of the server's policies."
                                         : fmt::format("Set 'policy' to one of: {}.", join(usable));
  if (std::ranges::none_of(runners_,
                           [&](const Runner& runner) { return runner.policy().name() == name; }))
    return fail("unknown_policy", "the server has no policy " + quote(name), fix);
  return fail("forbidden", "this key may not use the policy " + quote(name), fix);
}

Expected<Runner*> Dispatcher::usual_runner(const Key& key) {
  const std::vector<Runner*> usable = runners_for(key);
  return usable.empty() ? runner_for(key, "") : usable.front();
}

Expected<void> Dispatcher::count_rate(Exchange& exchange, const std::string& end_user) {
  const auto wait = limiter_.admit(exchange.key->name, end_user, Clock::now());
  if (wait <= 0s) return {};
  const std::string seconds = std::to_string(std::chrono::ceil<std::chrono::seconds>(wait).count());
  exchange.refusal_headers["Retry-After"] = seconds;
  return fail_for_now("rate_limited", "this key or end user has passed its rate",
                      fmt::format("Try again in {}s.", seconds));
}

Expected<Queue::Slot> Dispatcher::wait_for_slot(Exchange& exchange, const std::string& end_user,
                                                const Policy& policy, std::int64_t memory) {
  auto slot = queue_.enter(exchange.key->name, end_user, exchange.hung_up, memory);
  const auto room = slot.and_then([&](const Queue::Slot& /*slot*/) {
    return exchange.share.reserve_result(policy.max_result_bytes(), exchange.hung_up);
  });
  if (room) return slot;
  // The server's overload is not the caller's use. With no method, nobody waits: it is tried again.
  if (room.error().code != "cancelled" && !exchange.method.empty())
    limiter_.refund(exchange.key->name, end_user);
  return failure(room);
}

Expected<Runner*> Dispatcher::accept(Exchange& exchange, Request& request) {
  request.caller = exchange.key->name;
  auto runner = runner_for(*exchange.key, request.policy);
  const auto accepted =
      runner.and_then([&](Runner* found) { return found->check(request); }).and_then([&] {
        return count_rate(exchange, request.end_user);
      });
  if (!accepted) return refuse(exchange, request, accepted.error());
  return runner;
}

Expected<Job> Dispatcher::enqueue(Exchange& exchange, Runner& runner, Request& request) {
  auto slot =
      wait_for_slot(exchange, request.end_user, runner.policy(), runner.policy().memory_bytes());
  if (!slot) return refuse(exchange, request, slot.error());
  exchange.accounted = true;
  return [this, &runner, request = std::move(request), slot = std::move(*slot),
          stop = exchange.hung_up](const OutputCallback& on_output) {
    return counted(runner.policy(), request, [&] { return runner.run(request, on_output, stop); });
  };
}

Expected<Job> Dispatcher::admit(Exchange& exchange, Request request) {
  return accept(exchange, request).and_then([&](Runner* runner) {
    return enqueue(exchange, *runner, request);
  });
}

Expected<Job> Dispatcher::admit(Exchange& exchange, Request request,
                                const std::shared_ptr<OpenSession>& open, bool wait) {
  request.caller = exchange.key->name;
  if (request.end_user.empty()) request.end_user = open->end_user;
  if (const auto checked = open->session.check(request); !checked)
    return refuse(exchange, request, checked.error());
  // The turn keeps its session, since it is given back to it.
  Gate::Turn taken = wait ? open->turn.enter(exchange.hung_up) : open->turn.try_enter();
  if (!taken) return refuse(exchange, request, session_busy().value());
  const auto turn =
      std::make_shared<std::pair<std::shared_ptr<OpenSession>, Gate::Turn>>(open, std::move(taken));
  auto slot = count_rate(exchange, request.end_user).and_then([&] {
    return wait_for_slot(exchange, request.end_user, open->policy, 0);
  });
  if (!slot) return refuse(exchange, request, slot.error());
  exchange.accounted = true;
  return [this, turn, request = std::move(request), slot = std::move(*slot),
          stop = exchange.hung_up](const OutputCallback& on_output) {
    OpenSession& kept = *turn->first;
    return counted(kept.policy, request,
                   [&] { return kept.session.run(request, on_output, stop); });
  };
}

Expected<std::shared_ptr<OpenSession>> Dispatcher::open_session(Exchange& exchange,
                                                                const std::string& policy_name,
                                                                SessionOptions options) {
  const Key& key = *exchange.key;
  options.caller = key.name;
  const Request as_run{.language = options.language,
                       .env = options.env,
                       .end_user = options.end_user,
                       .caller = key.name};
  const auto runner = runner_for(key, policy_name);
  const auto place =
      runner.and_then([&](Runner* found) { return found->check(as_run); }).and_then([&] {
        return sessions_.claim_place(key.sha256);
      });
  if (!place) return refuse(exchange, as_run, place.error());
  const Policy& policy = (*runner)->policy();
  std::int64_t largest = 0;
  for (const Runner& other : runners_) largest = std::max(largest, other.policy().memory_bytes());
  const Queue::Slot memory = queue_.hold(policy.memory_bytes(), largest);
  if (!memory) {
    return refuse(exchange, as_run,
                  {"overloaded",
                   fmt::format("the server has no {} left for another session",
                               format_size({policy.memory_bytes()})),
                   "Delete a session, or raise --max-memory.", true});
  }
  auto session =
      count_rate(exchange, options.end_user)
          .and_then([&] { return queue_.enter(key.name, options.end_user, exchange.hung_up); })
          .and_then([&](const Queue::Slot& /*slot*/) {
            return (*runner)->open_session(options, exchange.hung_up);
          });
  if (!session) return refuse(exchange, as_run, session.error());
  auto open =
      std::make_shared<OpenSession>(std::move(*session), policy, key.sha256, options.end_user);
  sessions_.add(open, {*place, memory});
  return open;
}

Expected<Result> Dispatcher::counted(const Policy& policy, const Request& request,
                                     const std::function<Expected<Result>()>& run) {
  const Deadline start = Clock::now();
  auto result = run();
  if (result) {
    metrics_.count_run(policy.name(), *result, Clock::now() - start);
    log::info(fmt::format("run {} {} in {:.1f} ms, {}, policy {}, key {}", result->id,
                          to_string(result->status), to_millis(Clock::now() - start),
                          result->warm ? "warm" : "cold", policy.name(), quote(request.caller)));
  } else {
    metrics_.count_error(result.error().code);
    log::warn(fmt::format("a run of the key {} failed: {}", quote(request.caller),
                          result.error().message));
  }
  return result;
}

Failure Dispatcher::refuse(Exchange& exchange, const Request& request, const Error& error) {
  exchange.accounted = true;
  metrics_.count_error(error.code);
  refusals_.record(request, error);
  return Failure(error);
}

void Dispatcher::account(const Exchange& exchange, const Error& error) {
  if (exchange.accounted) return;
  metrics_.count_error(error.code);
  if (exchange.key) refusals_.record({.caller = exchange.key->name}, error);
  if (!exchange.key) refusals_.count(error);
}

Expected<void> Dispatcher::ready() {
  for (Runner& runner : runners_) {
    auto ready = runner.ready();
    if (ready) continue;
    // Anyone may ask, and the cause can name images and paths.
    if (has_keys_)
      return fail_for_now(ready.error().code, "the server is not ready", "See the server's log.");
    return ready;
  }
  return {};
}

std::string Dispatcher::metrics() const {
  std::map<std::string, std::int64_t> pooled;
  for (const Runner& runner : runners_)
    pooled[label("policy", runner.policy().name())] = static_cast<std::int64_t>(runner.pooled());
  return metrics_.text() +
         metric("mayfly_pool_ready", "gauge", "Sandboxes that wait for code.", pooled) +
         gauge("mayfly_running", "Runs under way.", queue_.running()) +
         gauge("mayfly_queued", "Requests that wait for their turn.", queue_.waiting()) +
         gauge("mayfly_sessions", "Open sessions.", sessions_.size());
}

}  // namespace mayfly::server
