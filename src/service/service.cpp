#include "service/service.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "base/units.hpp"
#include "grading/limits.hpp"
#include "policy/spec.hpp"
#include "service/refusals.hpp"

namespace mayfly::service {
namespace {

// What a file call reserves before the size of its reply is known.
constexpr std::int64_t file_call_reply = 64 * kib;

Admission::Limits admission_limits(const ServiceOptions& options) {
  const bool is_shared = options.key_file || options.has_local_users;
  const std::size_t host_cores = std::max(1U, std::thread::hardware_concurrency());
  return {.user_rate = options.user_rate,
          .key_rate = options.key_rate,
          .queue = {.running = options.max_running,
                    .waiting = options.max_waiting,
                    .wait = options.max_wait,
                    .memory = options.max_memory,
                    .cores = options.cores.value_or(host_cores)},
          .bytes = options.max_in_flight,
          .sharing = is_shared ? Budget::Sharing::between_keys : Budget::Sharing::one_caller};
}

// The cause of a broken key file names a path of the host, and the caller is not authenticated yet.
Error without_its_cause(const Error& error) {
  return {.code = error.code,
          .message = "the server cannot read its key file",
          .fix = "See the server's log.",
          .retryable = true};
}

Cost cost_of_grade(const GradeRequest& request, const Policy& policy) {
  // A failing case has two streams and a message beside its other fields.
  constexpr std::int64_t case_reply = 3 * grading::excerpt_size.count + kib;
  const int sandboxes = request.checker ? 2 : 1;
  return {.memory = sandboxes * sandbox_memory(policy),
          .reply_bytes = policy.max_result_bytes() + std::ssize(request.cases) * case_reply};
}

}  // namespace

Service::Service(std::vector<Runner> runners, const ServiceOptions& options)
    : session_defaults_(options.session),
      runners_(std::move(runners), options.key_file.has_value(), options.private_policies),
      admission_(admission_limits(options)),
      session_waiters_(options.max_session_waiters_per_key),
      refusals_(std::make_unique<Refusals>(options.audit_file)),
      pause_space_(options.pause),
      sessions_(options.max_sessions_per_key, [this](const Key& key) { return has_ended(key); }),
      workers_(options.max_running) {
  if (options.key_file) keys_.emplace(*options.key_file);
}

Service::~Service() {
  destroying_.request_stop();
  workers_.wait_until_idle({});
}

Expected<std::optional<Key>> Service::find_key(std::string_view secret) {
  if (!keys_) return std::optional(Key{});
  return keys_->find_by_secret(secret).map_error(without_its_cause);
}

Expected<std::optional<Key>> Service::find_key_by_id(const std::string& id) {
  if (!keys_) return std::optional(Key{});
  return keys_->find_by_id(id).map_error(without_its_cause);
}

std::unique_ptr<Caller> Service::caller_for(Key key, std::stop_token stop) {
  return std::make_unique<Caller>(admission_.budget(), std::move(key), std::move(stop));
}

std::vector<OfferedPolicy> Service::policies_for(const Key& key) {
  std::vector<OfferedPolicy> offered;
  for (const RunnerHandle& runner : runners_.usable_by(key))
    offered.push_back({.policy = runner->policy(), .pooled = runner->pooled()});
  return offered;
}

Expected<Policy> Service::find_policy(const Key& key, const std::string& name) {
  const auto runner = runners_.find(key, name);
  if (!runner) return failure(runner);
  return (*runner)->policy();
}

Expected<Policy> Service::default_policy(const Key& key) {
  const std::vector<RunnerHandle> usable = runners_.usable_by(key);
  if (usable.empty()) return find_policy(key, "");
  return usable.front()->policy();
}

Expected<RunnerHandle> Service::check_run(const Caller& caller, const Request& request) {
  auto runner = runners_.find(caller.key, request.policy);
  if (!runner) return runner;
  const auto checked = (*runner)->check(request);
  if (!checked) return failure(checked);
  return runner;
}

Expected<RunTicket> Service::admit_run(Caller& caller, Request request) {
  request.caller = caller.key.name;
  const auto runner = check_run(caller, request);
  if (!runner) return refuse(caller, request, runner.error());
  const Cost cost = cost_of_single_run((*runner)->policy());
  auto slot = admission_.admit(caller, request.end_user, Allowance::runs, cost);
  if (!slot) return refuse(caller, request, slot.error());
  Ticket ticket{.admission = admission_, .caller = caller, .slot = std::move(*slot)};
  return RunTicket(std::move(ticket), metrics_, *runner, std::move(request));
}

Expected<RunTicket> Service::admit_run(Caller& caller, Request request,
                                       const SessionHandle& session, WhenBusy when_busy) {
  request.caller = caller.key.name;
  if (request.end_user.empty()) request.end_user = session->end_user();
  const auto checked = session->session_.check(request);
  if (!checked) return refuse(caller, request, checked.error());
  auto turn = take_run_turn(caller, session, when_busy);
  if (!turn) return refuse(caller, request, turn.error());
  const Cost cost{.reply_bytes = session->policy().max_result_bytes()};
  auto slot = admission_.admit(caller, request.end_user, Allowance::runs, cost);
  if (!slot) return refuse(caller, request, slot.error());
  Ticket ticket{admission_, caller, std::move(*turn), std::move(*slot)};
  return RunTicket(std::move(ticket), metrics_, nullptr, std::move(request));
}

Expected<Result> Service::run(Caller& caller, Request request, const OutputCallback& on_output) {
  auto ticket = admit_run(caller, std::move(request));
  if (!ticket) return failure(ticket);
  return std::move(*ticket).run(on_output);
}

Expected<GradeTicket> Service::admit_grade(Caller& caller, GradeRequest request) {
  Request& solution = request.solution;
  solution.caller = caller.key.name;
  const auto runner = runners_.find(caller.key, solution.policy);
  if (!runner) return refuse(caller, solution, runner.error());
  const Policy& policy = (*runner)->policy();
  const auto checked = grading::check_grade(request, spec_of(policy));
  if (!checked) return refuse(caller, solution, checked.error());
  const Cost cost = cost_of_grade(request, policy);
  auto slot = admission_.admit(caller, solution.end_user, Allowance::runs, cost);
  if (!slot) return refuse(caller, solution, slot.error());
  Ticket ticket{.admission = admission_, .caller = caller, .slot = std::move(*slot)};
  return GradeTicket(std::move(ticket), metrics_, *runner, std::move(request), cost);
}

Expected<FileTicket> Service::admit_file_call(Caller& caller, const SessionHandle& session) {
  auto operation = wait_at(session->one_operation_, caller);
  if (!operation) return refuse(caller, session, operation.error());
  SessionTurn turn{.session = session, .operation = std::move(*operation)};
  auto slot = admission_.admit(caller, session->end_user(), Allowance::file_calls,
                               {.reply_bytes = file_call_reply});
  if (!slot) return refuse(caller, session, slot.error());
  return FileTicket(Ticket{admission_, caller, std::move(turn), std::move(*slot)});
}

Expected<SessionTurn> Service::take_run_turn(const Caller& caller, const SessionHandle& session,
                                             WhenBusy when_busy) {
  SessionTurn turn{.session = session, .run = session->one_run_.try_enter()};
  if (!turn.run) {
    if (when_busy == WhenBusy::refuse) return session_busy();
    auto run = wait_at(session->one_run_, caller);
    if (!run) return failure(run);
    turn.run = std::move(*run);
  }
  auto operation = wait_at(session->one_operation_, caller);
  if (!operation) return failure(operation);
  turn.operation = std::move(*operation);
  return turn;
}

// A waiting call holds its protocol's thread and connection, so each key may have only so many.
Expected<Claim> Service::claim_waiting_place(const Caller& caller) {
  if (auto place = session_waiters_.try_claim(caller.key.name)) return std::move(*place);
  return fail_retryable(
      "queue_full",
      fmt::format("this key has {} calls that wait for its sessions", session_waiters_.per_owner()),
      "Wait for the sessions' runs to end, or follow fewer processes and folders.");
}

Expected<Gate::Turn> Service::wait_at(Gate& gate, const Caller& caller) {
  if (Gate::Turn turn = gate.try_enter()) return turn;
  const auto place = claim_waiting_place(caller);
  if (!place) return failure(place);
  if (Gate::Turn turn = gate.enter(caller.stop)) return turn;
  return cancelled();
}

Expected<void> Service::reserve_reply(Caller& caller, std::int64_t bytes) {
  const Cost cost{.needs_slot = false, .reply_bytes = bytes};
  const auto admitted = admission_.queue().enter(queue_entry(caller, "", cost), caller.stop);
  if (!admitted) return failure(admitted);
  return {};
}

Expected<SessionHandle> Service::open_session(Caller& caller, const std::string& policy,
                                              SessionOptions options) {
  options.caller = caller.key.name;
  // The options are checked and logged as the run that they resemble.
  const Request request{.language = options.language,
                        .env = options.env,
                        .end_user = options.end_user,
                        .caller = options.caller};
  const auto found = runners_.find(caller.key, policy);
  if (!found) return refuse(caller, request, found.error());
  Runner& runner = **found;
  const auto checked = runner.check(request);
  if (!checked) return refuse(caller, request, checked.error());

  // To restart a session, the host keeps a copy of its workspace.
  const Bytes copy = options.restart ? spec_of(runner.policy()).filesystem.workspace : Bytes{};
  auto claims = claim_session(caller.key, sandbox_memory(runner.policy()) + copy.count);
  if (!claims) return refuse(caller, request, claims.error());
  const auto slot = admission_.admit(caller, options.end_user, Allowance::runs, Cost{});
  if (!slot) return refuse(caller, request, slot.error());

  auto opened = runner.open_session(options, caller.stop);
  if (!opened) return refuse(caller, request, opened.error());
  auto session = std::make_shared<OpenSession>(*found, std::move(*opened), caller.key, options);
  sessions_.add(session, std::move(claims->place), std::move(claims->memory));
  return session;
}

Expected<Claim> Service::admit(Caller& caller, Allowance allowance, const Cost& cost) {
  return admission_.admit(caller, /*end_user=*/"", allowance, cost);
}

Expected<Service::SessionClaims> Service::claim_session(const Key& key, std::int64_t memory) {
  auto place = sessions_.claim_place(key);
  if (!place) return failure(place);
  // Room for one run of any policy stays free, or sessions could shut runs out.
  auto reserved = admission_.queue().reserve_memory(memory, runners_.largest_memory());
  if (reserved) return SessionClaims{std::move(*place), std::move(*reserved)};
  return fail_retryable(
      "overloaded",
      fmt::format("the server has no {} left for another session", format_size({memory})),
      "Delete a session, or raise --max-memory.");
}

Expected<SessionHandle> Service::find_session(const Key& key, const std::string& id) {
  return sessions_.find(key, id);
}

std::vector<SessionHandle> Service::sessions_of(const Key& key) { return sessions_.owned_by(key); }

Failure Service::refuse(Caller& caller, const Request& request, const Error& error) {
  caller.failure_recorded = true;
  metrics_.count_error({.key = caller.key.name}, error.code);
  refusals_->record(request, error);
  return Failure(error);
}

Failure Service::refuse(Caller& caller, const SessionHandle& session, const Error& error) {
  return refuse(caller, Request{.end_user = session->end_user(), .caller = caller.key.name}, error);
}

void Service::record_failure(Caller& caller, const Error& error) {
  if (caller.failure_recorded) return;
  std::ignore = refuse(caller, Request{.caller = caller.key.name}, error);
}

void Service::count_unauthenticated(const Error& error) {
  metrics_.count_error({}, error.code);
  refusals_->count(error);
}

Expected<void> Service::check_accepting() const {
  if (stopped_accepting_at() == Deadline::max()) return {};
  return fail_retryable("shutting_down", "the server is shutting down",
                        "Try again, or use another one.");
}

Expected<void> Service::ready() {
  auto accepting = check_accepting();
  if (!accepting) return accepting;
  for (const RunnerHandle& runner : runners_.all()) {
    auto ready = runner->ready();
    if (ready) continue;
    if (!has_keys()) return ready;
    // Anyone may ask, and the cause can name images and paths.
    return fail_retryable(ready.error().code, "the server is not ready", "See the server's log.");
  }
  return {};
}

}  // namespace mayfly::service
