#pragma once

#include <functional>
#include <memory>
#include <string>

#include "audit/log_file.hpp"
#include "runner/execution.hpp"
#include "scan/names.hpp"

namespace mayfly {

/// What every run goes through, in a session or not: the check, the audit log and the scan.
/// Thread-safe.
class Pipeline {
 public:
  /// Runs a job that has passed, in whatever sandbox it is to have.
  using Executor =
      std::function<Expected<void>(const std::string& language, Job& job, Result& result)>;

  /// The session that a run is in.
  struct Within {
    const std::string& session;
    scan::Names& names;
  };

  Pipeline(Policy policy, const std::string& audit_file);

  [[nodiscard]] Expected<Result> run(const Request& request, const OutputCallback& on_output,
                                     const std::stop_token& stop, const Executor& executor,
                                     const Within* within = nullptr);
  /// These two succeed where there is no audit log.
  [[nodiscard]] Expected<void> record(Json record);
  [[nodiscard]] Expected<void> check_audit();

  [[nodiscard]] const Policy& policy() const { return policy_; }
  [[nodiscard]] const PolicySpec& spec() const { return spec_of(policy_); }

 private:
  [[nodiscard]] bool passes_scan(std::string_view source, const Request& request,
                                 const Language& language, const Within* within,
                                 Result& result) const;

  const Policy policy_;
  const std::shared_ptr<audit::LogFile> audit_;
};

}  // namespace mayfly
