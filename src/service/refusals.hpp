#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "audit/log_file.hpp"
#include "mayfly/request.hpp"

namespace mayfly::service {

/// Writes the service's refusals to the audit log. Thread-safe.
class Refusals {
 public:
  /// With an empty path, nothing is written.
  explicit Refusals(const std::string& audit_file);

  /// Writes a line for the refusal of a caller that has a key.
  void record(const Request& request, const Error& error);
  /// Counts the refusal of a caller that has none. The counts are written every ten seconds, so
  /// that a stranger cannot fill the disk.
  void count(const Error& error);

 private:
  void write(Json record);
  void write_counts();

  std::shared_ptr<audit::LogFile> log_;
  std::mutex mutex_;
  std::map<std::string, std::int64_t> counts_;
  std::jthread flusher_;
};

}  // namespace mayfly::service
