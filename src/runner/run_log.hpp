#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "audit/log_file.hpp"
#include "egress/ledger.hpp"

namespace mayfly {

/// Writes the audit lines that a guest causes while it runs, for its tool calls and connections.
/// Thread-safe. Copies belong to the same run, and may outlive it.
class RunLog {
 public:
  /// Writes a run's last line, which has its result or else the error in `outcome`.
  using EndRecorder = std::function<Expected<void>(const Expected<void>& outcome)>;

  /// `file` is null if there is no audit log. Every write then succeeds.
  RunLog(std::shared_ptr<audit::LogFile> file, std::string run_id);

  [[nodiscard]] const std::string& run_id() const { return run_id_; }
  [[nodiscard]] bool has_file() const { return file_ != nullptr; }

  /// Writes the line with the run's id, and returns whether that worked.
  bool record(Json line) const;
  [[nodiscard]] egress::Recorder egress_recorder() const;

  /// Has `record_end` log how the run ended, and fails if its caller is to get no result. That is
  /// also so if one of the run's lines could not be written. The guest was then refused something
  /// through no fault of its own, so its result would be a wrong verdict on its code.
  [[nodiscard]] Expected<void> finish(const Expected<void>& ran,
                                      const EndRecorder& record_end) const;

 private:
  [[nodiscard]] Expected<void> check_none_lost() const;

  struct Loss {
    std::mutex mutex;
    std::optional<Error> cause;
  };

  std::shared_ptr<audit::LogFile> file_;
  std::string run_id_;
  std::shared_ptr<Loss> loss_ = std::make_shared<Loss>();
};

}  // namespace mayfly
