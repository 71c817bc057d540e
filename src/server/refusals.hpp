#pragma once

#include <map>
#include <mutex>
#include <string>
#include <thread>

#include "audit/log_file.hpp"
#include "mayfly/request.hpp"

namespace mayfly::server {

/// Puts the server's refusals in the audit log. Those before authentication are only counted, so
/// that a stranger cannot fill the disk. Thread-safe.
class Refusals {
 public:
  /// With an empty path it does nothing.
  explicit Refusals(const std::string& audit_file);

  void record(const Request& request, const Error& error);
  void count(const Error& error);

 private:
  void write(Json record);

  std::shared_ptr<audit::LogFile> log_;
  std::mutex mutex_;
  std::map<std::string, std::int64_t> counts_;
  std::jthread flusher_;
};

}  // namespace mayfly::server
