#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "container/kept_files.hpp"
#include "container/layout.hpp"
#include "container/live_sandbox.hpp"
#include "container/output_log.hpp"

namespace mayfly::container {

/// One container's files, wherever they are: in its sandbox, in memory or in its binds.
///
/// `sandbox` is null while the container does not run. Such a call, `move_into` and `save` need the
/// files to themselves. Any number of other calls can be under way.
class Files {
 public:
  /// The blueprint must outlive it.
  Files(const Context& context, const Blueprint& blueprint, BoundPaths binds);

  /// Each of these three waits for the caller's turn. Paths are clean.
  [[nodiscard]] Expected<PathInfo> stat(Sandbox* sandbox, const std::string& given_path,
                                        service::Caller& caller);
  [[nodiscard]] Expected<std::vector<FileEntry>> read(Sandbox* sandbox,
                                                      const std::string& given_path,
                                                      service::Caller& caller);
  /// The folder must exist, and the entries lie below it. If there is no sandbox and the folder's
  /// path has a link, the entries' paths are changed to where that leads.
  [[nodiscard]] Expected<void> write(Sandbox* sandbox, const std::string& given_folder,
                                     std::vector<FileEntry>& entries, service::Caller& caller);

  /// Gives a new sandbox the binds and the kept files. If some were not kept, stderr says so.
  [[nodiscard]] Expected<void> move_into(Sandbox& sandbox, OutputLog& output,
                                         const std::stop_token& stop);
  /// Keeps the files of a sandbox whose processes have ended.
  void save(Sandbox& sandbox, const std::stop_token& stop);
  /// Frees the kept files, once a sandbox with them has started.
  void forget_kept() { kept_.clear(); }
  [[nodiscard]] std::int64_t memory() const { return kept_.memory(); }

  /// Copies in what has changed in the binds on the host. What is left out is told on stderr.
  [[nodiscard]] Expected<void> update_binds(Sandbox& sandbox, OutputLog& output,
                                            const std::stop_token& stop);
  /// Copies the writable binds' changes to the host. What cannot be copied is told on stderr.
  void write_binds_back(Sandbox& sandbox, OutputLog& output);

 private:
  [[nodiscard]] std::string locate(const Sandbox* sandbox, const std::string& path) const;
  [[nodiscard]] Expected<service::Claim> admit(service::Caller& caller, std::int64_t reply_bytes);
  [[nodiscard]] Expected<std::shared_ptr<LiveSandbox>> look_into_image(service::Caller& caller);
  [[nodiscard]] Expected<void> check_upload(const std::vector<FileEntry>& entries) const;
  [[nodiscard]] Expected<void> record(const char* action, const std::string& path,
                                      const std::vector<FileEntry>& entries);
  [[nodiscard]] Expected<void> copy_in(const std::string& target, BoundPath::Changes changes,
                                       Sandbox& sandbox, const std::stop_token& stop);
  [[nodiscard]] std::vector<std::string> copy_out(BoundPath& bound, Sandbox& sandbox);

  const Context& context_;
  const Blueprint& blueprint_;
  KeptFiles kept_;
  std::mutex binds_mutex_;
  BoundPaths binds_;
};

}  // namespace mayfly::container
