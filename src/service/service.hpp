#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/fail.hpp"
#include "mayfly/runner.hpp"
#include "service/admission.hpp"
#include "service/caller.hpp"
#include "service/key_ring.hpp"
#include "service/metrics.hpp"
#include "service/pause_space.hpp"
#include "service/pending_tool_calls.hpp"
#include "service/process_ticket.hpp"
#include "service/quota.hpp"
#include "service/runners.hpp"
#include "service/session_registry.hpp"
#include "service/ticket.hpp"
#include "service/watcher_ticket.hpp"
#include "service/workers.hpp"

namespace mayfly {
class UsageHistory;
}

namespace mayfly::service {

class Refusals;
struct BackgroundJob;

/// The files of a session that was paused. It takes a part of its key's room until it is destroyed.
struct PausedSession;
using PausedHandle = std::shared_ptr<const PausedSession>;
enum class PauseCause { request, timeout };

struct ServiceOptions {
  /// With a key file, every caller needs a key, and each key has its own share of the limits.
  std::optional<std::string> key_file{};
  /// Where refusals are logged; empty for nowhere. The runners should log to the same file.
  std::string audit_file{};
  /// The limits and the id prefix that sessions start from.
  SessionOptions session{};
  std::optional<Rate> user_rate{};
  std::optional<Rate> key_rate{};
  std::size_t max_running = 8;
  std::size_t max_waiting = 256;
  Millis max_wait = 2min;
  std::size_t max_sessions_per_key = 16;
  /// How many of a key's calls may wait for a busy session or for a process.
  std::size_t max_session_waiters_per_key = 256;
  std::int64_t max_memory = INT64_MAX;
  /// The bytes of bodies and replies that are held at once.
  std::int64_t max_in_flight = INT64_MAX / 2;
  /// Whether callers come in under their user ids too. Each then has its own share, as a key does.
  bool has_local_users = false;
  /// The policies that only such callers may use.
  std::vector<std::string> private_policies{};
  PauseLimits pause{};
  /// How many runs the host can give a core each. The default is all the cores that it has.
  std::optional<std::size_t> cores{};
};

/// A policy that a key may use.
struct OfferedPolicy {
  Policy policy;
  std::size_t pooled = 0;  ///< How many of its sandboxes wait for code.
};

/// What a run does if its session has another run under way.
enum class WhenBusy { refuse, wait };

/// The one way from any protocol to a sandbox.
///
/// A protocol finds the request's key, makes a Caller for it, and asks for a ticket. The service
/// checks the key's policies and rates, waits in the queue, and charges the key's share of the byte
/// budget. It counts and logs each refusal. It knows nothing of HTTP.
///
/// Thread-safe. Every Caller and ticket must be gone before the service is destroyed.
class Service {
 public:
  /// Gets a background run's ticket on a worker thread, or "cancelled" if the service is destroyed
  /// before the run's turn.
  using BackgroundRun = std::function<void(Expected<RunTicket>)>;

  /// Collects the runs that are submitted with it. Its destructor puts them in the queue.
  class Batch {
   public:
    explicit Batch(Service& service) : service_(service) {}
    ~Batch();
    Batch(const Batch&) = delete;
    Batch& operator=(const Batch&) = delete;

   private:
    friend class Service;
    Service& service_;
    std::vector<std::shared_ptr<BackgroundJob>> jobs_;  // There is one for each program.
  };

  /// There is a runner for each policy, and the first is the default. Throws std::system_error if
  /// the service cannot start its threads.
  Service(std::vector<Runner> runners, const ServiceOptions& options);
  /// Cancels the background runs, and waits for them to end.
  ~Service();
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;

  // Keys and callers.

  [[nodiscard]] bool has_keys() const { return keys_.has_value(); }
  /// Returns nothing for an unknown key. Without a key file, any secret gives the one nameless key.
  /// Fails with "invalid_key_file".
  [[nodiscard]] Expected<std::optional<Key>> find_key(std::string_view secret);
  /// Like `find_key`, for a key that is known by its id.
  [[nodiscard]] Expected<std::optional<Key>> find_key_by_id(const std::string& id);
  /// See KeyRing::has_ended. What belongs to such a key must go.
  [[nodiscard]] bool has_ended(const Key& key) {
    return key.is_from_file && keys_->has_ended(key.id);
  }
  /// Starts a request of a key that the protocol has let in.
  [[nodiscard]] std::unique_ptr<Caller> caller_for(Key key, std::stop_token stop);

  // Policies.

  [[nodiscard]] std::vector<OfferedPolicy> policies_for(const Key& key);
  /// An empty name means the default. Fails with "unknown_policy" or "forbidden".
  [[nodiscard]] Expected<Policy> find_policy(const Key& key, const std::string& name);
  /// For protocols that name no policy: the default if the key may use it, or else the key's first.
  [[nodiscard]] Expected<Policy> default_policy(const Key& key);

  /// See Runners::replace. What has been admitted keeps its policy.
  void replace_runners(std::vector<Runner> newer) { runners_.replace(std::move(newer)); }
  /// Makes room for the larger results that a new policy allows.
  void raise_max_in_flight(std::int64_t bytes) { admission_.budget().raise_capacity(bytes); }
  /// Counts a reload, and writes it to the audit log with the policies that are now in force.
  void record_reload(const Expected<void>& outcome);

  // Admission. These calls wait until the caller's stop token fires at the latest. They fail with
  // "rate_limited", "queue_full", "overloaded" or "cancelled", or with what is wrong in a request.

  [[nodiscard]] Expected<RunTicket> admit_run(Caller& caller, Request request);
  /// With WhenBusy::refuse, this also fails with "session_busy".
  [[nodiscard]] Expected<RunTicket> admit_run(Caller& caller, Request request,
                                              const SessionHandle& session, WhenBusy when_busy);
  /// Admits a run and runs it.
  [[nodiscard]] Expected<Result> run(Caller& caller, Request request,
                                     const OutputCallback& on_output = {});
  [[nodiscard]] Expected<GradeTicket> admit_grade(Caller& caller, GradeRequest request);
  /// Waits for the session's run first.
  [[nodiscard]] Expected<FileTicket> admit_file_call(Caller& caller, const SessionHandle& session);
  /// Admits a call about a watcher that FileTicket::watch has started. It counts as a file call,
  /// but waits for no run.
  [[nodiscard]] Expected<WatcherTicket> admit_watcher_call(Caller& caller,
                                                           const SessionHandle& session,
                                                           std::string watcher);
  /// Starts a watcher that ends with its ticket. All of that counts as one file call.
  [[nodiscard]] Expected<WatcherTicket> admit_watch_stream(Caller& caller,
                                                           const SessionHandle& session,
                                                           const WatchRequest& request);
  /// Waits for room in the key's share, for a large reply that needs no sandbox.
  [[nodiscard]] Expected<void> reserve_reply(Caller& caller, std::int64_t bytes);

  /// Checks and counts a run, and returns at once. The run waits in the queue for as long as it
  /// takes, and `drain` waits for it. The protocol must bound how many runs it leaves waiting.
  ///
  /// The runs of a batch, which must be one caller's, line up when it is destroyed. Those of the
  /// same program then share a sandbox and a compile step, and return no files.
  [[nodiscard]] Expected<void> submit(Caller& caller, Request request, BackgroundRun run,
                                      Batch* batch = nullptr);

  /// The calls of the tools that a protocol has offered to a run on its caller's behalf.
  [[nodiscard]] PendingToolCalls& tool_calls() { return tool_calls_; }

  // Sessions.

  /// The service's limits, from which a session's options should start.
  [[nodiscard]] const SessionOptions& session_defaults() const { return session_defaults_; }
  /// Opening counts as a run. It also fails with "too_many_sessions".
  [[nodiscard]] Expected<SessionHandle> open_session(Caller& caller, const std::string& policy,
                                                     SessionOptions options);
  /// Fails with "session_ended", also for another key's session.
  [[nodiscard]] Expected<SessionHandle> find_session(const Key& key, const std::string& id);
  /// The key's live sessions, the newest first.
  [[nodiscard]] std::vector<SessionHandle> sessions_of(const Key& key);

  /// Has the session's CPU, memory and disk sampled from now on, by its own watching thread.
  static void record_usage(OpenSession& session, std::shared_ptr<UsageHistory> history);
  /// Waits at a gate of a session, as one of the key's bounded number of waiting calls. Fails with
  /// "queue_full" or "cancelled".
  [[nodiscard]] Expected<Gate::Turn> wait_at(Gate& gate, const Caller& caller);

  // Pausing. The caller of these functions records their failures.

  [[nodiscard]] const PauseLimits& pause_limits() const { return pause_space_.limits(); }
  /// Waits a limited time for the session's run, and then in the queue. A pause on request counts
  /// as a file call. It also fails with "pause_refused".
  [[nodiscard]] Expected<Ticket> admit_pause(Caller& caller, const SessionHandle& session,
                                             PauseCause cause);
  /// Copies the session's files, and ends it. After "pause_refused", the session goes on as it was.
  /// `settings_size` is charged with the files, for what the protocol keeps of the session.
  [[nodiscard]] Expected<PausedHandle> pause_session(Ticket ticket, PauseCause cause,
                                                     Bytes settings_size);
  /// Opens a session that has the paused files. It fails as `open_session` does, or with
  /// "resume_failed".
  [[nodiscard]] Expected<SessionHandle> resume_session(Caller& caller, const PausedSession& paused,
                                                       const SessionOptions& options);
  /// Logs that a paused session will never be resumed.
  void record_discard(const PausedSession& paused, const std::string& reason);

  // A session's processes. These calls wait for no run, and fail as the other admissions do.

  /// Starting counts as a run.
  [[nodiscard]] Expected<ProcessInfo> start_process(Caller& caller, const SessionHandle& session,
                                                    const ProcessRequest& request);
  /// Any other call counts as a file call.
  [[nodiscard]] Expected<ProcessTicket> admit_process_call(Caller& caller,
                                                           const SessionHandle& session,
                                                           ProcessCall call);

  // Containers, which container/ builds from these calls.

  /// The runner of one of the service's policies, whether or not keys may use it.
  [[nodiscard]] RunnerHandle runner_of(const std::string& policy) { return runners_.named(policy); }
  /// Counts an operation against the caller's rates, and waits for its turn. It fails as the other
  /// admissions do. The operation may go on while the claim is held.
  [[nodiscard]] Expected<Claim> admit(Caller& caller, Allowance allowance, const Cost& cost);
  /// What a sandbox holds for as long as it is a session.
  struct SessionClaims {
    Claim place;
    Claim memory;
  };
  /// Fails with "too_many_sessions" or "overloaded".
  [[nodiscard]] Expected<SessionClaims> claim_session(const Key& key, std::int64_t memory);
  void count_run(const Metrics::Source& source, const Result& result, Clock::duration taken) {
    metrics_.count_run(source, result, taken);
  }

  // Monitoring and shutdown.

  /// Counts and logs a request's failure, unless that has been done.
  void record_failure(Caller& caller, const Error& error);
  /// Counts the refusal of a request that showed no valid key. This writes nothing.
  void count_unauthenticated(const Error& error);
  /// Whether the service has had more work than cores, at or after that time.
  [[nodiscard]] bool was_crowded_since(Deadline start) {
    return admission_.queue().was_crowded_since(start);
  }
  /// The metrics in Prometheus's text format.
  [[nodiscard]] std::string metrics();
  /// Sets the time that the metrics give for the end of the server's certificate.
  void set_certificate_expiry(Timestamp time) { certificate_expiry_ = time; }
  /// Succeeds if the service accepts work and every runner is ready.
  [[nodiscard]] Expected<void> ready();

  /// Makes `check_accepting` and `ready` fail. Requests that were let in are still served.
  void stop_accepting() { stopped_accepting_at_ = Clock::now(); }
  /// A protocol asks this before it lets in a request for new work. Fails with "shutting_down".
  [[nodiscard]] Expected<void> check_accepting() const;
  /// It is Deadline::max() while the service accepts calls.
  [[nodiscard]] Deadline stopped_accepting_at() const { return stopped_accepting_at_; }
  /// How many background runs have not finished.
  [[nodiscard]] std::size_t background_runs() const { return workers_.unfinished(); }
  /// Waits for the background runs, or until a stop is requested.
  void drain(const std::stop_token& stop) { workers_.wait_until_idle(stop); }

 private:
  [[nodiscard]] Expected<RunnerHandle> check_run(const Caller& caller, const Request& request);
  [[nodiscard]] Expected<SessionTurn> take_run_turn(const Caller& caller,
                                                    const SessionHandle& session,
                                                    WhenBusy when_busy);
  [[nodiscard]] Expected<Claim> claim_waiting_place(const Caller& caller);
  [[nodiscard]] Expected<void> reserve_process_room(OpenSession& session);
  [[nodiscard]] std::string policy_metrics() const;
  [[nodiscard]] std::string expiry_metrics();
  void line_up(const std::shared_ptr<BackgroundJob>& job);
  void run_in_background(BackgroundJob& job);
  void run_as_series(BackgroundJob& leader,
                     const std::vector<std::shared_ptr<BackgroundJob>>& followers, Caller& caller);
  [[nodiscard]] Failure refuse(Caller& caller, const Request& request, const Error& error);
  [[nodiscard]] Failure refuse(Caller& caller, const SessionHandle& session, const Error& error);

  const SessionOptions session_defaults_;
  std::atomic<Deadline> stopped_accepting_at_ = Deadline::max();
  std::atomic<Timestamp> certificate_expiry_{};  // It is zero without TLS.
  std::optional<KeyRing> keys_;
  Runners runners_;
  Admission admission_;
  Quota session_waiters_;
  Metrics metrics_;
  std::unique_ptr<Refusals> refusals_;
  PendingToolCalls tool_calls_;
  PauseSpace pause_space_;
  SessionRegistry sessions_;
  std::stop_source destroying_;
  Workers workers_;
};

}  // namespace mayfly::service
