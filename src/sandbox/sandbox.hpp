#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "backend/backend.hpp"
#include "backend/common/start_failure.hpp"
#include "egress/proxy.hpp"
#include "mayfly/session.hpp"
#include "sandbox/channel.hpp"
#include "sandbox/command.hpp"
#include "sandbox/file_details.hpp"
#include "sandbox/files.hpp"
#include "sandbox/process.hpp"

namespace mayfly {

/// A running sandbox, used in explicit steps: `put`, `exec`, `collect` and `reset`.
///
/// Once the two `await` calls have succeeded it is thread-safe, and any number of processes and
/// file requests can be under way side by side. The destructor has the sandbox removed.
///
/// A call fails with "cancelled" after a stop request, and with "sandbox_lost" if the supervisor
/// dies, stops answering or breaks the protocol. A lost sandbox stays lost.
class Sandbox {
 public:
  /// Starts the spec's interpreter, if it has one that can wait for its code.
  Sandbox(std::unique_ptr<Lease> lease, const Network& network);
  ~Sandbox();
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;

  /// Waits for the supervisor's report, and fails if the sandbox is looser than its spec.
  [[nodiscard]] Expected<wire::Hello> await_hello(const std::stop_token& stop);
  /// Waits until the interpreter is ready for code. With no interpreter, it returns at once.
  [[nodiscard]] Expected<wire::Ready> await_interpreter(const std::stop_token& stop);

  /// Writes files. The file calls fail as those of a Session do.
  [[nodiscard]] Expected<void> put(std::span<const Upload> files, const std::stop_token& stop);
  /// Starts a process, and returns without waiting for an answer. So it is the Process that tells
  /// of a program that could not start. The waiting interpreter is used if it fits the command.
  [[nodiscard]] Expected<std::unique_ptr<Process>> exec(const Command& command, Callbacks callbacks,
                                                        const std::stop_token& stop);
  [[nodiscard]] Expected<CollectedFiles> collect(const Selection& selection,
                                                 const std::stop_token& stop);
  /// Collects the workspace, and fails with "request_too_large" if anything would be left out.
  [[nodiscard]] Expected<Snapshot> snapshot(Bytes limit, const std::stop_token& stop);
  /// Kills every process but a template, and empties the scratch folders. It fails if an IPC object
  /// is left. It does not undo changes to a writable root, and a guest may have subverted the
  /// supervisor, so it never separates owners.
  [[nodiscard]] Expected<void> reset(const std::stop_token& stop);

  /// Collects what has changed in the workspace since the last call, or since `restore`. Where that
  /// is wire::max_files entries, the next call gives the next part.
  [[nodiscard]] Expected<CollectedFiles> collect_news(Bytes limit, const std::stop_token& stop);
  /// Puts files of which the host has a copy, so that they are no news.
  [[nodiscard]] Expected<void> restore(std::span<const Upload> files, const std::stop_token& stop);

  /// Stops every process until `thaw`. Meanwhile, no file can be changed and no program started.
  [[nodiscard]] Expected<void> freeze(const std::stop_token& stop);
  [[nodiscard]] Expected<void> thaw(const std::stop_token& stop);
  /// Collects all that is below a folder of a frozen sandbox. Where that is wire::max_files
  /// entries, the next call gives the next part.
  [[nodiscard]] Expected<CollectedFiles> collect_part(const std::string& folder, Bytes limit,
                                                      const std::stop_token& stop);
  /// Gives nothing if the supervisor does not answer in time, which does not lose the sandbox.
  [[nodiscard]] std::optional<DiskUse> disk_use(const WaitLimits& limits);

  /// These work on single paths, which are relative to the workspace or absolute.
  [[nodiscard]] Expected<std::string> read_file(const std::string& path, Bytes limit,
                                                const std::stop_token& stop);
  [[nodiscard]] Expected<std::vector<FileInfo>> list(const std::string& path, int depth,
                                                     const std::stop_token& stop);
  /// Like `list`, with the caches and each entry's details. At depth 0 it does not follow a link,
  /// and at any other the path must lead to a folder.
  [[nodiscard]] Expected<std::vector<FileDetails>> describe(const std::string& path, int depth,
                                                            const std::stop_token& stop);
  [[nodiscard]] Expected<void> remove(const std::string& path, const std::stop_token& stop);
  [[nodiscard]] Expected<void> move(const std::string& from, const std::string& to,
                                    const std::stop_token& stop);
  [[nodiscard]] Expected<void> make_folder(const std::string& path, const std::stop_token& stop);
  /// Removes the upload whose placement was `temporary`, and brings back the file that it hid.
  void withdraw_temporary_file();

  /// Makes the sandbox end itself after that long at the latest, even if mayfly is gone by then.
  void expire_within(std::chrono::seconds lifetime);
  /// Looks at the stream, without waiting, and says whether the sandbox can still be used. An
  /// interpreter that died while it waited counts as the sandbox's death.
  [[nodiscard]] bool is_alive();
  /// Whether it is known to be lost. This does not look at the stream.
  [[nodiscard]] bool is_lost();
  /// Gives the sandbox up as lost.
  void abandon();
  /// What the runtime has printed beside the stream.
  [[nodiscard]] std::string diagnostics();

  [[nodiscard]] Lease& lease() const { return *lease_; }
  [[nodiscard]] const SandboxSpec& spec() const { return lease_->spec(); }
  /// What each of its results must say about it.
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }
  /// The memory that the interpreter held when it was ready.
  [[nodiscard]] std::int64_t interpreter_memory() const { return interpreter_memory_; }
  /// If this is true, `reset` must come before the first process whose traces it is to remove.
  [[nodiscard]] bool hides_message_queues() const { return hides_message_queues_; }
  /// Null if the policy's allowlist is empty.
  [[nodiscard]] egress::Proxy* proxy() const { return proxy_.get(); }

 private:
  friend class FolderWatcher;

  [[nodiscard]] std::unique_ptr<Process> take_interpreter_for(const Command& command);
  [[nodiscard]] Expected<void> request(const wire::Access& access, std::span<const Upload> uploads,
                                       const std::stop_token& stop);

  const std::unique_ptr<Lease> lease_;
  const std::unique_ptr<egress::Proxy> proxy_;
  Channel channel_;
  std::vector<std::string> warnings_;
  std::int64_t interpreter_memory_ = 0;
  bool hides_message_queues_ = false;
  std::mutex interpreter_mutex_;
  std::unique_ptr<Process> interpreter_;  // while it waits for code
};

}  // namespace mayfly
