#include "service/refusals.hpp"

#include "audit/records.hpp"
#include "base/log.hpp"
#include "base/time.hpp"

namespace mayfly::service {

Refusals::Refusals(const std::string& audit_file) {
  if (audit_file.empty()) return;
  log_ = audit::LogFile::shared(audit_file);
  flusher_ = std::jthread([this](const std::stop_token& stop) {
    while (sleep_for(10s, stop)) write_counts();
    write_counts();
  });
}

void Refusals::write_counts() {
  std::map<std::string, std::int64_t> counts;
  {
    const std::lock_guard lock(mutex_);
    counts.swap(counts_);
  }
  if (!counts.empty()) write({{"event", "unauthenticated"}, {"counts", counts}});
}

void Refusals::write(Json record) {
  const auto logged = log_->append(std::move(record));
  if (!logged) log::warn(logged.error().message);
}

void Refusals::record(const Request& request, const Error& error) {
  if (log_) write(audit::refusal_record(request, error));
}

void Refusals::count(const Error& error) {
  const std::lock_guard lock(mutex_);
  ++counts_[error.code];
}

}  // namespace mayfly::service
