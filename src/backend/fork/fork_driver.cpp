#include "backend/fork/fork_driver.hpp"

#include <functional>
#include <mutex>
#include <thread>
#include <utility>

#include "backend/fork/fork_lease.hpp"
#include "backend/fork/requirements.hpp"
#include "backend/fork/starter.hpp"
#include "backend/fork/template.hpp"
#include "backend/fork/template_rules.hpp"
#include "backend/local/templates.hpp"

namespace mayfly::forking {
namespace {

constexpr auto tidy_interval = 1s;

class ForkDriver : public local::Driver {
 public:
  explicit ForkDriver(PolicySpec policy) : policy_(std::move(policy)) {}

  Expected<std::string> check(const PolicySpec& policy, const std::stop_token& /*stop*/) override {
    return check_requirements(policy);
  }

  Expected<std::unique_ptr<Lease>> launch(local::SharedResources& shared, local::Launch launch,
                                          Gate::Turn turn, const std::stop_token& stop) override {
    // Callers that wait for a template must not keep other languages from launching.
    turn.reset();
    auto attempt = try_launch(shared, launch, stop);
    // No code has been sent, so the sandbox can be made again.
    if (attempt.met_broken_process) attempt = try_launch(shared, launch, stop);
    return std::move(attempt.lease);
  }

 private:
  struct Attempt {
    Expected<std::unique_ptr<Lease>> lease;
    bool met_broken_process = false;  // The starter or the template has died, or does not answer.
  };

  Attempt try_launch(local::SharedResources& shared, const local::Launch& launch,
                     const std::stop_token& stop) {
    const auto starter = usable_starter(shared);
    if (!starter) return {failure(starter)};
    const auto source = template_for(*starter, launch, stop);
    if (!source) return {failure(source), !(*starter)->is_usable()};
    const Gate::Turn turn = shared.launches.enter(stop);
    if (!turn) return {cancelled()};

    const std::shared_ptr<Template>& python = *source;
    auto lease = std::make_unique<ForkLease>(*starter, launch);
    auto started = lease->start_supervisor(python ? &python->socket() : nullptr, stop);
    if (started) return {std::move(lease)};
    // A template that was killed may drop its requests before its socket shows that it is gone.
    if (python && lease->got_no_fork()) python->retire();
    return {failure(started), !(*starter)->is_usable() || (python && !python->is_usable())};
  }

  // Returns null if the sandbox starts its program itself.
  Expected<std::shared_ptr<Template>> template_for(const std::shared_ptr<Starter>& starter,
                                                   const local::Launch& launch,
                                                   const std::stop_token& stop) {
    if (!may_have_template(policy_, launch.spec)) return nullptr;
    const auto get_maker = [&] {
      return std::bind_front(&Template::start, starter,
                             local::Launch{template_spec(policy_, launch.spec), launch.image});
    };
    auto python = templates_.take(launch.spec, get_maker, stop);
    if (python && !(*python)->can_fork()) return nullptr;
    return python;
  }

  Expected<std::shared_ptr<Starter>> usable_starter(const local::SharedResources& shared) {
    const std::lock_guard lock(starter_mutex_);
    if (starter_ && starter_->is_usable()) return starter_;
    if (!tidier_.joinable()) {
      tidier_ = std::jthread([this](const std::stop_token& stop) { keep_tidy(stop); });
    }
    auto started = Starter::start(shared, policy_);
    starter_ = started.value_or(nullptr);
    return started;
  }

  // Removes what is left of a dead or spent template, or of a dead starter, though no run comes.
  void keep_tidy(const std::stop_token& stop) {
    while (sleep_for(tidy_interval, stop)) {
      templates_.drop_spent();
      const std::lock_guard lock(starter_mutex_);
      if (starter_ && !starter_->is_usable()) starter_.reset();
    }
  }

  const PolicySpec policy_;
  std::mutex starter_mutex_;
  std::shared_ptr<Starter> starter_;
  local::Templates<Template> templates_;
  std::jthread tidier_;  // It is the last member, so that it ends while the others still exist.
};

}  // namespace

std::unique_ptr<local::Driver> make_driver(const PolicySpec& policy) {
  return std::make_unique<ForkDriver>(policy);
}

}  // namespace mayfly::forking
