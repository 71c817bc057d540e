#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "mayfly/error.hpp"
#include "mayfly/output.hpp"
#include "mayfly/process.hpp"
#include "mayfly/request.hpp"
#include "mayfly/result.hpp"

namespace mayfly {

struct SessionOptions {
  /// Decides the image. Every language keeps the files; for variables, see Request::context.
  std::string language = "python";
  std::string end_user{};  ///< These two are as in a Request, and stand for those that it lacks.
  std::string caller{};
  /// For every run, below its own. Python gets them once, and its code may change them.
  std::map<std::string, std::string> env{};
  std::chrono::milliseconds idle_timeout = std::chrono::minutes(5);
  /// At most 24 hours. Past one hour, the sandbox is not taken from the pool.
  std::chrono::milliseconds max_age = std::chrono::hours(1);
  /// The CPU time that the session may use in all while no run is under way.
  std::chrono::milliseconds background_cpu = std::chrono::seconds(10);
  /// The start of its id, by which a balancer can find its host. At most 64 bytes.
  std::string id_prefix{};
  /// If the sandbox is lost, the session goes on in a new one, with its workspace and without its
  /// variables. For that, the host keeps a copy of the workspace in its memory.
  bool restart = false;
};

struct FileInfo {
  std::string path;
  std::int64_t size = 0;
  std::uint32_t mode = 0;  ///< As st_mode: the file's type and permissions.
  std::chrono::sys_seconds modified;
};

/// One sandbox for many runs; Runner::open_session makes it. Safe to share between threads. Once
/// it has ended, every call fails with "session_ended". The destructor ends it.
class Session {
 public:
  ~Session();
  Session(Session&& other) noexcept;
  Session& operator=(Session&& other) noexcept;
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  /// Unguessable.
  [[nodiscard]] const std::string& id() const;
  [[nodiscard]] bool alive() const;
  /// Ends it now, and with it a call that is under way.
  void close();

  /// As Runner::run, in any of the policy's languages that the image has: "bash" runs shell
  /// commands. Fails with "session_busy" during another run. A timeout or a stop request
  /// interrupts the code, and the session lives on if the code then ends.
  [[nodiscard]] Expected<Result> run(const Request& request, const OutputCallback& on_output = {},
                                     const std::stop_token& stop = {});
  /// Gives the error that run would give for a malformed request, or once it has ended.
  [[nodiscard]] Expected<void> check(const Request& request) const;
  /// Drops a context's variables, so that its next run starts with none.
  void forget(const std::string& context);

  /// These wait for a run that is under way. A path is relative to the workspace, or absolute in
  /// the sandbox. They fail with "file_not_found", "file_exists", "file_refused" or, past the
  /// policy's `files` or the sandbox's room, "request_too_large".
  [[nodiscard]] Expected<void> put_file(const File& file, const std::stop_token& stop = {});
  [[nodiscard]] Expected<std::string> get_file(const std::string& path,
                                               const std::stop_token& stop = {});
  /// What is in a folder, down to `depth` levels; with a depth of 0 or for a file, just itself.
  [[nodiscard]] Expected<std::vector<FileInfo>> list_files(const std::string& path = "",
                                                           int depth = 1000,
                                                           const std::stop_token& stop = {});
  /// A folder goes with all that is in it.
  [[nodiscard]] Expected<void> remove_file(const std::string& path,
                                           const std::stop_token& stop = {});
  [[nodiscard]] Expected<void> move_file(const std::string& from, const std::string& to,
                                         const std::stop_token& stop = {});
  [[nodiscard]] Expected<void> make_folder(const std::string& path,
                                           const std::stop_token& stop = {});

  /// Starts a program that runs beside the session's runs and other processes, and returns without
  /// waiting for it. Fails with "invalid_request" or "too_many_processes".
  [[nodiscard]] Expected<ProcessInfo> start_process(const ProcessRequest& request,
                                                    const std::stop_token& stop = {});
  /// The processes that run and the latest that have ended, in the order of their start.
  [[nodiscard]] Expected<std::vector<ProcessInfo>> list_processes();

  /// The calls below fail with "process_not_found" for an id that the list does not have.
  [[nodiscard]] Expected<ProcessInfo> get_process(int id);
  /// Gives the output that starts at `offset`, and waits at most `patience` for some to come. Any
  /// number of readers can each start at 0, or go on at a `next_offset`. This call and the next
  /// work after the session's end too.
  [[nodiscard]] Expected<ProcessOutput> read_output(int id, std::int64_t offset,
                                                    std::chrono::milliseconds patience,
                                                    const std::stop_token& stop = {});
  /// Passes on all of the process's output from its start, and returns once it has ended. A stop
  /// request ends only the wait.
  [[nodiscard]] Expected<ProcessInfo> wait_for_process(int id, const OutputCallback& on_output = {},
                                                       const std::stop_token& stop = {});
  /// Waits while the process does not read, as a pipe does. Fails with "stdin_closed", or with
  /// "stdin_blocked" once it has read nothing for the policy's timeout.
  [[nodiscard]] Expected<void> write_stdin(int id, std::string_view bytes,
                                           const std::stop_token& stop = {});
  /// These three do nothing to a process that has ended. A signal goes to the process's group.
  [[nodiscard]] Expected<void> close_stdin(int id);
  [[nodiscard]] Expected<void> signal_process(int id, int signal);
  [[nodiscard]] Expected<void> resize_terminal(int id, const Terminal& size);

 private:
  friend class Runner;
  friend struct SessionParts;
  class Impl;
  explicit Session(std::shared_ptr<Impl> impl);

  std::shared_ptr<Impl> impl_;
};

}  // namespace mayfly
