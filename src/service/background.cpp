// The part of Service that runs requests for which nobody waits.

#include <algorithm>
#include <utility>

#include "runner/series.hpp"
#include "service/service.hpp"

namespace mayfly::service {
namespace {

// Beside a program that takes this long, a new sandbox costs little. Its runs go side by side.
constexpr double slow_program_ms = 500;

bool is_same_program(const Request& one, const Request& other) {
  const auto program = [](const Request& request) {
    return std::tie(request.code, request.language, request.env, request.policy, request.end_user,
                    request.compile_timeout, request.unwrap_fence);
  };
  return one.files.empty() && other.files.empty() && program(one) == program(other);
}

}  // namespace

struct BackgroundJob {
  std::unique_ptr<Caller> caller;
  RunnerHandle runner;
  Request request;
  Service::BackgroundRun run;
  Claim slot;
  /// Other runs of the same program, which follow in this one's slot.
  std::vector<std::shared_ptr<BackgroundJob>> followers;
};

Service::Batch::~Batch() {
  for (const auto& job : jobs_) service_.line_up(job);
}

Expected<void> Service::submit(Caller& caller, Request request, BackgroundRun run, Batch* batch) {
  request.caller = caller.key.name;
  const auto runner = check_run(caller, request);
  if (!runner) return refuse(caller, request, runner.error());
  const auto counted = admission_.count(caller, request.end_user, Allowance::runs);
  if (!counted) return refuse(caller, request, counted.error());
  const auto expected = workers_.expect_job();
  if (!expected) {
    admission_.refund(caller, request.end_user, Allowance::runs);
    return refuse(caller, request, expected.error());
  }

  auto job = std::make_shared<BackgroundJob>();
  // The job outlives the request that brought it, so it is a caller of its own.
  job->caller = caller_for(caller.key, destroying_.get_token());
  job->runner = *runner;
  job->request = std::move(request);
  job->run = std::move(run);
  if (batch == nullptr) {
    line_up(job);
    return {};
  }
  const auto leader = std::ranges::find_if(batch->jobs_, [&](const auto& earlier) {
    // A reload may have come between two runs of the batch.
    return earlier->runner == job->runner && is_same_program(earlier->request, job->request);
  });
  auto& jobs = leader == batch->jobs_.end() ? batch->jobs_ : (*leader)->followers;
  jobs.push_back(std::move(job));
  return {};
}

void Service::line_up(const std::shared_ptr<BackgroundJob>& job) {
  const Cost cost = cost_of_single_run(job->runner->policy());
  const Queue::Entry entry = queue_entry(*job->caller, job->request.end_user, cost);
  // A job gets a worker only once it has a slot, so no worker waits for one key's share.
  admission_.queue().enter_in_background(entry, [this, job](Claim slot) {
    job->slot = std::move(slot);
    workers_.post([this, job] { run_in_background(*job); });
  });
}

void Service::run_in_background(BackgroundJob& job) {
  // Releasing these locks the queue. They are taken out of the job because its last reference can
  // go while the queue is locked.
  const std::unique_ptr<Caller> caller = std::move(job.caller);
  const std::vector<std::shared_ptr<BackgroundJob>> followers = std::move(job.followers);
  Ticket ticket{.admission = admission_, .caller = *caller, .slot = std::move(job.slot)};
  if (destroying_.stop_requested()) {
    job.run(refuse(*caller, job.request, cancelled().value()));
    for (const auto& follower : followers) line_up(follower);
  } else if (followers.empty()) {
    job.run(RunTicket(std::move(ticket), metrics_, job.runner, std::move(job.request)));
  } else {
    run_as_series(job, followers, *caller);
  }
}

// The caller of this function holds the slot.
void Service::run_as_series(BackgroundJob& leader,
                            const std::vector<std::shared_ptr<BackgroundJob>>& followers,
                            Caller& caller) {
  Series series(RunnerParts::of(*leader.runner), 1 + followers.size());
  const auto run_in_series = [&](BackgroundJob& job) {
    job.run(RunTicket({.admission = admission_, .caller = caller}, metrics_, job.runner,
                      std::move(job.request), &series));
  };
  run_in_series(leader);
  for (const auto& follower : followers) {
    if (series.last_wall_ms() >= slow_program_ms) {
      line_up(follower);
    } else {
      run_in_series(*follower);
      workers_.forget_job();
    }
  }
}

}  // namespace mayfly::service
