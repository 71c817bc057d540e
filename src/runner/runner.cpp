#include "mayfly/runner.hpp"

#include "audit/log_file.hpp"
#include "audit/records.hpp"
#include "backend/docker/docker_backend.hpp"
#include "base/crypto.hpp"
#include "base/fail.hpp"
#include "request/limits.hpp"
#include "request/source.hpp"
#include "runner/execution.hpp"
#include "runner/pool.hpp"
#include "scan/scan.hpp"

namespace mayfly {

class Runner::Impl {
 public:
  Impl(Policy policy, const RunnerOptions& options)
      : policy_(std::move(policy)),
        audit_(options.audit_file.empty() ? nullptr
                                          : std::make_unique<audit::LogFile>(options.audit_file)),
        backend_(docker::make_backend(policy_, options)),
        pool_(*backend_, spec_, options.pool_size) {}

  Expected<Result> run(const Request& request, const OutputCallback& on_output,
                       const std::stop_token& stop) {
    if (const auto checked = check_request(request, spec_); !checked) {
      if (audit_) std::ignore = audit_->append(audit::refusal_record(request, checked.error()));
      return failure(checked);
    }
    Result result;
    result.id = random_hex(16);
    if (audit_) {
      const auto logged = audit_->append(audit::start_record(result.id, request, policy_));
      if (!logged) return failure(logged);
    }
    Input input(request);
    const auto ran = run_checked(request, input, on_output, stop, result);
    if (audit_) {
      Json record = ran ? audit::result_record(result) : audit::error_record(result, ran.error());
      if (request.stdin_fd)
        record["piped_stdin"] = {{"size", input.piped_size()}, {"sha256", input.piped_sha256()}};
      if (const auto logged = audit_->append(std::move(record)); !logged && ran) {
        return fail("audit_failed",
                    "the code ran, but its result is withheld: " + logged.error().message,
                    logged.error().fix);
      }
    }
    if (!ran) return failure(ran);
    return result;
  }

  Expected<void> ready() {
    return backend_->ping().and_then([&] { return pool_.has_filled(); });
  }
  [[nodiscard]] std::size_t pooled() const { return pool_.ready_count(); }
  [[nodiscard]] const Policy& policy() const { return policy_; }

 private:
  Expected<void> run_checked(const Request& request, Input& input, const OutputCallback& on_output,
                             const std::stop_token& stop, Result& result) {
    const std::string language = find_language(spec_, request.language);
    const std::string source = source_text(request.code);
    result.findings =
        scan::scan_request(source, request.files, spec_.languages.at(language), spec_);
    if (spec_.scan == ScanMode::reject && !result.findings.empty()) {
      result.status = Status::rejected;
      return {};
    }
    const auto loan = pool_.take(language, stop);
    if (!loan) return failure(loan);
    result.warm = (*loan)->warm();
    return execute((*loan)->sandbox(),
                   {spec_, spec_.languages.at(language), request, source, input, on_output, stop},
                   result);
  }

  const Policy policy_;
  const PolicySpec& spec_ = spec_of(policy_);
  std::unique_ptr<audit::LogFile> audit_;
  std::unique_ptr<Backend> backend_;
  Pool pool_;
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
Expected<void> Runner::ready() { return impl_->ready(); }
std::size_t Runner::pooled() const { return impl_->pooled(); }
const Policy& Runner::policy() const { return impl_->policy(); }

}  // namespace mayfly
