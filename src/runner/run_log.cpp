#include "runner/run_log.hpp"

#include <utility>

#include "base/fail.hpp"

namespace mayfly {
namespace {

Json egress_record(const egress::Decision& decision) {
  Json record{{"event", "egress"},
              {"host", decision.destination.host},
              {"port", decision.destination.port},
              {"allowed", decision.refusal.empty()}};
  if (!decision.address.empty()) record["address"] = decision.address;
  if (!decision.refusal.empty()) record["reason"] = decision.refusal;
  return record;
}

Failure result_withheld(const Error& audit_error) {
  return fail("audit_failed", "the code ran, but its result is withheld: " + audit_error.message,
              audit_error.fix);
}

}  // namespace

RunLog::RunLog(std::shared_ptr<audit::LogFile> file, std::string run_id)
    : file_(std::move(file)), run_id_(std::move(run_id)) {}

bool RunLog::record(Json line) const {
  if (!file_) return true;
  line["id"] = run_id_;
  const auto written = file_->append(std::move(line));
  if (written) return true;
  const std::lock_guard lock(loss_->mutex);
  loss_->cause = written.error();
  return false;
}

egress::Recorder RunLog::egress_recorder() const {
  return [log = *this](const egress::Decision& decision) {
    return log.record(egress_record(decision));
  };
}

Expected<void> RunLog::finish(const Expected<void>& ran, const EndRecorder& record_end) const {
  const Expected<void> outcome = ran ? check_none_lost() : ran;
  const Expected<void> logged = record_end(outcome);
  if (!outcome) return failure(outcome);
  if (!logged) return result_withheld(logged.error());
  return {};
}

Expected<void> RunLog::check_none_lost() const {
  const std::lock_guard lock(loss_->mutex);
  if (loss_->cause) return result_withheld(*loss_->cause);
  return {};
}

}  // namespace mayfly
