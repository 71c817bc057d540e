#include "mayfly/runner.hpp"

#include "backend/docker/docker_backend.hpp"
#include "base/crypto.hpp"
#include "base/fail.hpp"
#include "request/limits.hpp"
#include "request/source.hpp"
#include "runner/execution.hpp"

namespace mayfly {

class Runner::Impl {
 public:
  Impl(Policy policy, const RunnerOptions& options)
      : policy_(std::move(policy)), backend_(docker::make_backend(policy_, options)) {}

  Expected<Result> run(const Request& request, const OutputCallback& on_output,
                       const std::stop_token& stop) {
    if (const auto checked = check_request(request, spec_); !checked) return failure(checked);
    const std::string language = find_language(spec_, request.language);
    const std::string source = source_text(request.code);
    Result result;
    result.id = random_hex(16);
    const auto sandbox = factory_.start(language, 0s, stop);
    if (!sandbox) return failure(sandbox);
    Input input(request);
    const auto executed = execute(
        **sandbox, {spec_, spec_.languages.at(language), request, source, input, on_output, stop},
        result);
    if (!executed) return failure(executed);
    return result;
  }

  [[nodiscard]] const Policy& policy() const { return policy_; }

 private:
  const Policy policy_;
  const PolicySpec& spec_ = spec_of(policy_);
  std::unique_ptr<Backend> backend_;
  SandboxFactory factory_{*backend_, spec_};
};

Runner::Runner(Policy policy, const RunnerOptions& options)
    : impl_(std::make_unique<Impl>(std::move(policy), options)) {}
Runner::~Runner() = default;
Runner::Runner(Runner&& other) noexcept = default;
Runner& Runner::operator=(Runner&& other) noexcept = default;

Expected<Result> Runner::run(const Request& request, const OutputCallback& on_output,
                             const std::stop_token& stop) {
  return impl_->run(request, on_output, stop);
}

Expected<void> Runner::check(const Request& request) const {
  return check_request(request, spec_of(policy()));
}

const Policy& Runner::policy() const { return impl_->policy(); }

}  // namespace mayfly
