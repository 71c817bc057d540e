#include "server/refusals.hpp"

#include "audit/records.hpp"
#include "base/log.hpp"
#include "base/time.hpp"

namespace mayfly::server {

Refusals::Refusals(const std::string& audit_file) {
  if (audit_file.empty()) return;
  log_ = audit::LogFile::shared(audit_file);
  flusher_ = std::jthread([this](const std::stop_token& stop) {
    for (bool going = true; going;) {
      going = sleep_for(10s, stop);
      std::unique_lock lock(mutex_);
      const auto counts = std::exchange(counts_, {});
      lock.unlock();
      if (!counts.empty()) write({{"event", "unauthenticated"}, {"counts", counts}});
    }
  });
}

void Refusals::write(Json record) {
  if (const auto logged = log_->append(std::move(record)); !logged)
    log::warn(logged.error().message);
}

void Refusals::record(const Request& request, const Error& error) {
  if (log_) write(audit::refusal_record(request, error));
}

void Refusals::count(const Error& error) {
  const std::lock_guard lock(mutex_);
  ++counts_[error.code];
}

}  // namespace mayfly::server
