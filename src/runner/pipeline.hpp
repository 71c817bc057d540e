#pragma once

#include <functional>
#include <memory>
#include <string>

#include "audit/log_file.hpp"
#include "base/fail.hpp"
#include "mayfly/policy.hpp"
#include "mayfly/result.hpp"
#include "runner/job.hpp"
#include "runner/run_log.hpp"
#include "scan/names.hpp"

namespace mayfly {

/// Returns the code of a request that has passed its check, as it goes into the sandbox.
[[nodiscard]] std::string source_of(const Request& request, const Commands& commands);

/// What every run goes through, in a session or not: the check, the audit log and the scan.
/// Thread-safe.
class Pipeline {
 public:
  /// Runs a job that has passed, in whatever sandbox it is to have, and fills in the result.
  using Executor = std::function<Expected<void>(const Job& job, Result& result)>;

  /// The session that a run belongs to.
  struct SessionContext {
    const std::string& id;
    scan::Names& names;  ///< What the scan remembers of the session's earlier code.
  };

  Pipeline(Policy policy, const std::string& audit_file);

  [[nodiscard]] Expected<Result> run(const Request& request, const OutputCallback& on_output,
                                     const std::stop_token& stop, const Executor& executor,
                                     const SessionContext* session = nullptr);
  /// Gives the error that `run` would give for a malformed request.
  [[nodiscard]] Expected<void> check(const Request& request, bool in_session) const;
  /// Fails if one of the request's files has the code's place. The language must be the policy's.
  [[nodiscard]] Expected<void> check_files(const Request& request) const;
  /// These three succeed where there is no audit log.
  [[nodiscard]] Expected<void> record(Json record);
  /// Writes a start line, unless the log would have no room for the result.
  [[nodiscard]] Expected<void> record_start(Json start);
  [[nodiscard]] Expected<void> check_audit();
  [[nodiscard]] bool has_audit() const { return audit_ != nullptr; }

  [[nodiscard]] RunLog run_log(const std::string& run_id) const { return {audit_, run_id}; }

  [[nodiscard]] const Policy& policy() const { return policy_; }
  [[nodiscard]] const PolicySpec& spec() const { return spec_of(policy_); }

 private:
  [[nodiscard]] Expected<void> record_run_start(const std::string& id, const Request& request,
                                                const SessionContext* session);
  [[nodiscard]] Expected<void> record_end(const Job& job, const Result& result,
                                          const Expected<void>& ran);
  [[nodiscard]] bool passes_scan(const Job& job, const SessionContext* session,
                                 Result& result) const;

  const Policy policy_;
  const std::shared_ptr<audit::LogFile> audit_;
};

}  // namespace mayfly
