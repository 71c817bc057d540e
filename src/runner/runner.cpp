#include "mayfly/runner.hpp"

#include "backend/engines.hpp"
#include "base/fail.hpp"
#include "policy/runtime_traits.hpp"
#include "request/limits.hpp"
#include "runner/make_runner.hpp"
#include "runner/pipeline.hpp"
#include "runner/session.hpp"
#include "sandbox/pool.hpp"

namespace mayfly {

class Runner::Impl {
 public:
  Impl(Policy policy, const RunnerOptions& options, std::unique_ptr<Backend> backend)
      : pipeline_(std::make_shared<Pipeline>(std::move(policy), options.audit_file)),
        backend_(std::move(backend)),
        pool_(*backend_, pipeline_->spec(), options.pool_size) {}

  ~Impl() {
    for (const auto& session : sessions_) session->kept().end("its runner is gone");
    for (const auto& session : sessions_) session->kept().wait_until_let_go();
  }
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  Expected<Result> run(const Request& request, const OutputCallback& on_output,
                       const std::stop_token& stop) {
    return pipeline_->run(request, on_output, stop,
                          [&](const std::string& language, Job& job, Result& result) {
                            return pool_.take(language, stop).and_then([&](const auto& loan) {
                              result.warm = loan->warm();
                              return execute(loan->sandbox(), job, result);
                            });
                          });
  }

  Expected<Session> open_session(const SessionOptions& options, const std::stop_token& stop) {
    if (runs_modules(pipeline_->spec())) {
      return fail("policy_unsupported", "the runtime wasm has no sessions",
                  "Send single runs, or use a policy with another runtime.");
    }
    const auto session = Session::Impl::open(pipeline_, pool_, options, stop);
    if (!session) return failure(session);
    const std::lock_guard lock(mutex_);
    std::erase_if(sessions_, [](const auto& other) { return other->kept().is_let_go(); });
    return Session(sessions_.emplace_back(*session));
  }

  Expected<void> ready() {
    return pipeline_->check_audit().and_then([&] { return backend_->ping(); }).and_then([&] {
      return pool_.has_filled();
    });
  }
  [[nodiscard]] std::size_t pooled() const { return pool_.ready_count(); }
  [[nodiscard]] const Policy& policy() const { return pipeline_->policy(); }

 private:
  const std::shared_ptr<Pipeline> pipeline_;
  std::unique_ptr<Backend> backend_;
  Pool pool_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<Session::Impl>> sessions_;  // those that may have a sandbox
};

Runner make_runner(Policy policy, const RunnerOptions& options, std::unique_ptr<Backend> backend) {
  return Runner(std::make_unique<Runner::Impl>(std::move(policy), options, std::move(backend)));
}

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

Expected<Session> Runner::open_session(const SessionOptions& options, const std::stop_token& stop) {
  return impl_->open_session(options, stop);
}

Expected<void> Runner::check(const Request& request) const {
  return check_request(request, spec_of(policy()));
}
Expected<void> Runner::ready() { return impl_->ready(); }
std::size_t Runner::pooled() const { return impl_->pooled(); }
const Policy& Runner::policy() const { return impl_->policy(); }

}  // namespace mayfly
