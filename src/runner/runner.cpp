#include "mayfly/runner.hpp"

#include "backend/engines.hpp"
#include "base/fail.hpp"
#include "runner/execution.hpp"
#include "runner/grader.hpp"
#include "runner/make_runner.hpp"
#include "runner/pipeline.hpp"
#include "runner/runner_parts.hpp"
#include "runner/session.hpp"
#include "runner/session_group.hpp"
#include "sandbox/backend_source.hpp"
#include "sandbox/pool.hpp"

namespace mayfly {
namespace {

// The language whose sandboxes the pool starts before any run has asked for one.
std::string first_language_of(const PolicySpec& policy) {
  return policy.languages.contains("python") ? "python" : "";
}

// This lets the pool keep four shapes of container at the policy's full memory, or more small ones.
Bytes memory_for_shapes(const PolicySpec& policy) { return {4 * policy.limits.memory.count}; }

}  // namespace

class Runner::Impl {
 public:
  Impl(Policy policy, const RunnerOptions& options, std::unique_ptr<Backend> backend)
      : pipeline_(std::make_shared<Pipeline>(std::move(policy), options.audit_file)),
        backend_(std::move(backend)),
        source_(*backend_, pipeline_->spec()),
        pool_(source_, options.pool_size, first_language_of(pipeline_->spec()),
              memory_for_shapes(pipeline_->spec())) {}

  // A session may outlive its runner, but its sandbox must not outlive the backend.
  ~Impl() { sessions_->end_all_and_wait(); }
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  Expected<Result> run(const Request& request, const OutputCallback& on_output,
                       const std::stop_token& stop) {
    const auto executor = [this](const Job& job, Result& result) { return run_job(job, result); };
    return pipeline_->run(request, on_output, stop, executor);
  }

  Expected<Session> open_session(const SessionOptions& options, const std::stop_token& stop) {
    auto session = Session::Impl::open(pipeline_, pool_, sessions_, options, stop);
    if (!session) return failure(session);
    return Session(std::move(*session));
  }

  Expected<void> ready() {
    if (auto writable = pipeline_->check_audit(); !writable) return writable;
    if (auto reachable = backend_->ping(); !reachable) return reachable;
    return pool_.has_filled();
  }

  [[nodiscard]] std::size_t pooled() const { return pool_.ready_count(); }
  [[nodiscard]] const Policy& policy() const { return pipeline_->policy(); }
  [[nodiscard]] RunnerParts parts() { return {*pipeline_, *backend_, pool_}; }

 private:
  Expected<void> run_job(const Job& job, Result& result) {
    const auto loan = pool_.take(job.language, job.stop);
    if (!loan) return failure(loan);
    result.warm = (*loan)->warm();
    Sandbox& sandbox = (*loan)->sandbox();
    const RunContext context{.memory_in_use = sandbox.interpreter_memory()};
    const RunOutcome outcome = execute(sandbox, job, single_run_steps(job), context, result);
    if (outcome.status && !sandbox.is_lost()) {
      // The supervisor has reported that every process is gone.
      sandbox.lease().expect_clean_exit();
      (*loan)->allow_late_removal();
    }
    return outcome.status;
  }

  const std::shared_ptr<Pipeline> pipeline_;
  const std::unique_ptr<Backend> backend_;
  BackendSource source_;
  Pool pool_;
  const std::shared_ptr<SessionGroup> sessions_ = std::make_shared<SessionGroup>();
};

Runner make_runner(Policy policy, const RunnerOptions& options, std::unique_ptr<Backend> backend) {
  return Runner(std::make_unique<Runner::Impl>(std::move(policy), options, std::move(backend)));
}

RunnerParts RunnerParts::of(Runner& runner) { return runner.impl_->parts(); }

Runner::Runner(Policy policy, const RunnerOptions& options) {
  auto backend = make_backend(spec_of(policy), options);
  impl_ = std::make_unique<Impl>(std::move(policy), options, std::move(backend));
}
Runner::Runner(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Runner::~Runner() = default;
Runner::Runner(Runner&& other) noexcept = default;
Runner& Runner::operator=(Runner&& other) noexcept = default;

Expected<Result> Runner::run(const Request& request, const OutputCallback& on_output,
                             const std::stop_token& stop) {
  return impl_->run(request, on_output, stop);
}

Expected<Grade> Runner::grade(const GradeRequest& request, const std::stop_token& stop) {
  return grade_solution(impl_->parts(), request, {}, stop);
}

Expected<Session> Runner::open_session(const SessionOptions& options, const std::stop_token& stop) {
  return impl_->open_session(options, stop);
}

Expected<void> Runner::check(const Request& request) const {
  return impl_->parts().pipeline.check(request, /*in_session=*/false);
}
Expected<void> Runner::ready() { return impl_->ready(); }
std::size_t Runner::pooled() const { return impl_->pooled(); }
const Policy& Runner::policy() const { return impl_->policy(); }

}  // namespace mayfly
