#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "container/blueprint.hpp"
#include "container/streams.hpp"
#include "service/caller.hpp"

namespace mayfly::container {

struct Context;
class Files;
class LiveSandbox;

struct ExecStatus {
  std::string id;
  ProcessConfig config;
  bool is_running = false;
  std::optional<int> exit_code{};
};

/// The further commands of one container. Each that runs has a thread. Thread-safe.
class Execs {
 public:
  /// The arguments must outlive it. `on_memory_kill` is called on an exec's thread.
  Execs(const Context& context, const Blueprint& blueprint, Files& files,
        std::function<void()> on_memory_kill);
  /// The processes must have been killed.
  ~Execs();
  Execs(const Execs&) = delete;
  Execs& operator=(const Execs&) = delete;

  /// Gives the new exec's id. Fails with "too_many_execs".
  [[nodiscard]] Expected<std::string> create(ProcessConfig config);
  [[nodiscard]] std::optional<ExecStatus> status(const std::string& id) const;
  /// Waits for the caller's turn, and starts the exec. If the program cannot be started, that is
  /// told in the streams, as Docker tells it.
  [[nodiscard]] Expected<std::shared_ptr<Streams>> start(const std::string& id,
                                                         const std::shared_ptr<LiveSandbox>& live,
                                                         service::Caller& caller);
  void resize(const std::string& id, TerminalSize size);

  /// Returns false if some still run at the deadline.
  [[nodiscard]] bool wait_until_none_runs(Deadline deadline);

 private:
  struct Exec {
    ExecStatus status;
    ProcessPlan plan;
    bool was_started = false;
    std::shared_ptr<GuestProcess> process{};
    std::jthread thread{};
  };

  /// The caller of these two holds the mutex.
  [[nodiscard]] Exec* find(const std::string& id);
  void forget_oldest_finished();

  [[nodiscard]] Expected<void> launch(Exec& exec, const std::shared_ptr<LiveSandbox>& live,
                                      const std::shared_ptr<Streams>& streams,
                                      service::Caller& caller);
  void finish(Exec& exec, int exit_code, Streams& streams);

  const Context& context_;
  const Blueprint& blueprint_;
  Files& files_;
  const std::function<void()> on_memory_kill_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Exec> execs_;  // The oldest is first.
};

}  // namespace mayfly::container
