#include "service/refusals.hpp"

#include "audit/records.hpp"
#include "base/log.hpp"
#include "base/time.hpp"

namespace mayfly::service {

Refusals::Refusals(const std::string& audit_file, Rate lines_per_caller)
    : line_limiter_(/*per_user=*/std::nullopt, /*per_key=*/lines_per_caller) {
  if (audit_file.empty()) return;
  log_ = audit::LogFile::shared(audit_file);
  flusher_ = std::jthread([this](const std::stop_token& stop) {
    while (sleep_for(10s, stop)) write_counts();
    write_counts();
  });
}

void Refusals::write_counts() {
  CountsByCode unauthenticated;
  std::map<std::string, CountsByCode> unwritten_by_caller;
  {
    const std::lock_guard lock(mutex_);
    unauthenticated.swap(unauthenticated_);
    unwritten_by_caller.swap(unwritten_by_caller_);
  }
  if (!unauthenticated.empty()) write({{"event", "unauthenticated"}, {"counts", unauthenticated}});
  for (const auto& [caller, counts] : unwritten_by_caller) {
    write({{"event", "more_refused"}, {"caller", caller}, {"counts", counts}});
  }
}

void Refusals::write(Json record) {
  const auto logged = log_->append(std::move(record));
  if (!logged) log::warn(logged.error().message);
}

void Refusals::record(const Request& request, const Error& error) {
  if (!log_) return;
  const bool gets_line = line_limiter_.admit(request.caller, /*end_user=*/"", Clock::now()) == 0s;
  if (gets_line) {
    write(audit::refusal_record(request, error));
    return;
  }
  const std::lock_guard lock(mutex_);
  ++unwritten_by_caller_[request.caller][error.code];
}

void Refusals::count(const Error& error) {
  const std::lock_guard lock(mutex_);
  ++unauthenticated_[error.code];
}

}  // namespace mayfly::service
