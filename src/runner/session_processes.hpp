#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "runner/session_process.hpp"

namespace mayfly {

/// A session's processes: those that run, and the latest that have ended. It keeps them within the
/// limits of runner/process_checks.hpp, by dropping those that ended first. Thread-safe.
class SessionProcesses {
 public:
  SessionProcesses(Pipeline& pipeline, const std::string& session_id, const SessionOptions& options,
                   SessionSandbox& sandbox);
  /// Ends the session, and waits for the processes.
  ~SessionProcesses();
  SessionProcesses(const SessionProcesses&) = delete;
  SessionProcesses& operator=(const SessionProcesses&) = delete;

  /// Gives the error that `start` would give before it reaches the sandbox.
  [[nodiscard]] Expected<void> check(const ProcessRequest& request) const;
  [[nodiscard]] Expected<ProcessInfo> start(const ProcessRequest& request,
                                            const std::stop_token& stop);
  [[nodiscard]] Expected<std::vector<ProcessInfo>> list();
  /// Fails with "session_ended" or "process_not_found".
  [[nodiscard]] Expected<std::shared_ptr<SessionProcess>> find(int id);

  /// These two work after the session's end too, so that a reader gets the last output.
  [[nodiscard]] Expected<ProcessOutput> read(int id, std::int64_t offset, Millis patience,
                                             const std::stop_token& stop);
  [[nodiscard]] Expected<ProcessInfo> wait(int id, const OutputCallback& on_output,
                                           const std::stop_token& stop);

 private:
  struct Entry {
    std::shared_ptr<SessionProcess> process{};  // It is null until the process has started.
    std::int64_t size = 0;                      // what it takes of the room
  };
  /// Dropped entries wait in this until the lock is released, since each has a thread to join.
  using Dropped = std::vector<Entry>;

  [[nodiscard]] Expected<std::shared_ptr<SessionProcess>> look_up(int id) const;
  [[nodiscard]] std::vector<ProcessInfo> describe_all() const;
  [[nodiscard]] Expected<int> add_entry(std::int64_t command_size);
  [[nodiscard]] bool take_room(int id, std::int64_t bytes);

  // The caller of these holds the mutex.
  [[nodiscard]] std::size_t count_running() const;
  [[nodiscard]] Expected<void> check_place() const;
  [[nodiscard]] bool make_room(std::int64_t bytes, Dropped& dropped);
  bool drop_first_ended(Dropped& dropped);
  void drop(int id, Dropped& dropped);

  Pipeline& pipeline_;
  const std::string& session_id_;
  const SessionOptions& options_;
  SessionSandbox& sandbox_;

  mutable std::mutex mutex_;
  int last_id_ = 0;
  std::int64_t free_room_;
  std::map<int, Entry> entries_;
};

}  // namespace mayfly
