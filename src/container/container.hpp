#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "base/gate.hpp"
#include "container/context.hpp"
#include "container/execs.hpp"
#include "container/file_entry.hpp"
#include "container/layout.hpp"
#include "mayfly/session.hpp"

namespace mayfly {
class Sandbox;
}

namespace mayfly::container {

struct Outcome;

enum class State { created, running, exited, removed };

struct ContainerStatus {
  State state = State::created;
  int exit_code = 0;
  bool out_of_memory = false;
  std::string error{};  ///< Why it could not start, or why mayfly has ended it.
  std::optional<WallTime> started{};
  std::optional<WallTime> finished{};
  std::uint64_t exits = 0;  ///< How many times it has ended.
  std::string runtime{};    ///< It is empty until the first start.
};

/// What a client waits for.
enum class WaitCondition { not_running, next_exit, removed };

/// A container, as Docker's clients know one. It has a sandbox only while it runs.
///
/// If a client watches it before any exec, it is a run: it keeps its place among the running
/// operations, and is killed at the policy's timeout. Any other becomes a session, at its first
/// exec or a second after its start.
///
/// Thread-safe. The destructor kills it, and waits until its threads have ended.
class Container {
 public:
  Container(Context context, Blueprint blueprint, BoundPaths binds);
  ~Container();
  Container(const Container&) = delete;
  Container& operator=(const Container&) = delete;

  [[nodiscard]] const Blueprint& blueprint() const { return blueprint_; }
  /// The policy under which it was created.
  [[nodiscard]] const Policy& policy() const { return context_.policy(); }
  [[nodiscard]] ContainerStatus status() const;
  /// The bytes of its settings, its log and its kept files.
  [[nodiscard]] std::int64_t memory() const;
  /// When it was created, or last ended.
  [[nodiscard]] Deadline stopped_since() const;
  /// Whether a run or an exec is under way.
  [[nodiscard]] bool has_command_under_way();

  /// Publishes its creation. A container that was refused has no events.
  void announce();
  /// Waits for the caller's turn. Returns false if it was running already. Fails with "conflict" if
  /// it has run before, under a policy that a reload has replaced.
  [[nodiscard]] Expected<bool> start(service::Caller& caller);
  /// These two return false if it does not run. `stop` sends the signal, and SIGKILL after the
  /// time.
  bool signal(int number);
  bool stop(int number, Clock::duration patience);
  void resize(TerminalSize size);
  /// Kills it if it runs. Its sandbox may outlive the call by a moment.
  void remove();
  bool remove_unless_running();

  /// Says that a client waits on it, attaches to it or follows its log.
  void mark_watched();
  /// Waits until the condition holds. `exits` is the count at which the client began to wait. It
  /// gives nothing after a stop request.
  [[nodiscard]] std::optional<ContainerStatus> wait(WaitCondition condition, std::uint64_t exits,
                                                    const std::stop_token& stop);
  /// The streams of its latest start.
  [[nodiscard]] std::shared_ptr<Streams> latest_streams() const;
  /// Those of its process if it runs, and otherwise those of its next start.
  [[nodiscard]] std::shared_ptr<Streams> streams_to_attach() const;

  /// These two fail with "conflict" if it does not run.
  [[nodiscard]] Expected<std::string> create_exec(ProcessConfig config);
  [[nodiscard]] Expected<std::shared_ptr<Streams>> start_exec(const std::string& id,
                                                              service::Caller& caller);
  [[nodiscard]] Execs& execs() { return execs_; }

  /// These work in any state. The paths of entries to write are relative to the folder.
  [[nodiscard]] Expected<PathInfo> stat(const std::string& path, service::Caller& caller);
  [[nodiscard]] Expected<std::vector<FileEntry>> read(const std::string& path,
                                                      service::Caller& caller);
  [[nodiscard]] Expected<void> write(const std::string& folder, std::vector<FileEntry> entries,
                                     service::Caller& caller);

 private:
  using Lock = std::unique_lock<std::mutex>;

  /// Waits until no start, file call or clean-up has the files to itself.
  [[nodiscard]] Expected<Gate::Turn> take_turn(const std::stop_token& stop);
  template <class T>
  [[nodiscard]] Expected<T> with_files(const std::stop_token& stop,
                                       const std::function<Expected<T>(Sandbox*)>& call);

  [[nodiscard]] Expected<void> launch(service::Caller& caller);
  void note_failed_start(const Error& error);
  /// The thread of a running container.
  void follow(std::shared_ptr<LiveSandbox> live, std::shared_ptr<GuestProcess> process);
  [[nodiscard]] std::optional<std::string> check_deadlines();
  void note_exit(const Outcome& outcome);
  void end_for_memory();

  /// The caller of these holds the mutex.
  [[nodiscard]] Expected<void> become_session();
  void become_run();
  void choose_run_or_session();
  void mark_removed();
  void publish(const std::string& action, std::map<std::string, std::string> details = {});
  [[nodiscard]] Failure not_running() const;

  const Context context_;
  const Blueprint blueprint_;
  const std::unique_ptr<Files> files_;
  Gate turns_{1};
  std::stop_source removal_;

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  ContainerStatus status_;
  Deadline stopped_since_ = Clock::now();
  std::shared_ptr<Streams> latest_streams_ = std::make_shared<Streams>();
  std::shared_ptr<Streams> next_streams_ = std::make_shared<Streams>();
  TerminalSize terminal_size_;
  bool is_announced_ = false;
  bool is_watched_ = false;
  int waiters_ = 0;
  bool is_cleaning_up_ = false;  // It has ended, and its files are being saved.

  /// What it has only while it runs.
  struct Running {
    std::shared_ptr<LiveSandbox> live;
    std::shared_ptr<GuestProcess> process;
    Deadline started = Clock::now();
    std::optional<Deadline> run_since{};  // It is set once the container is a run.
    std::optional<Deadline> kill_at{};
    bool has_exec = false;
    bool out_of_memory = false;
    std::string why_no_session{};
    std::jthread session_watch{};
  };
  std::optional<Running> running_;

  Execs execs_;
  std::jthread thread_;
};

}  // namespace mayfly::container
