#pragma once

#include <map>
#include <stop_token>
#include <string>
#include <vector>

#include "sandbox/sandbox.hpp"

namespace mayfly {

/// What an entry takes of a scratch folder's size.
[[nodiscard]] std::int64_t size_in_workspace(const CollectedFile& file);
/// About what an entry takes of the host's memory, beside its content.
[[nodiscard]] std::int64_t size_of_names(const CollectedFile& file);

/// The host's copy of a session's workspace, from which a new sandbox can go on. It holds no more
/// than the workspace's size and a fixed room for names, whatever the sandbox sends. One thread
/// uses it at a time.
class WorkspaceCopy {
 public:
  explicit WorkspaceCopy(Bytes workspace_size) : workspace_size_(workspace_size) {}

  /// Fetches what has changed. It fails only if the sandbox is lost or a stop is requested. The
  /// copy then stays as it was, and this sandbox must not be asked again.
  [[nodiscard]] Expected<void> update(Sandbox& sandbox, const std::stop_token& stop);
  /// Adds files that the host has uploaded to a sandbox which is now lost.
  void add(const std::vector<File>& files);
  /// Puts the copy into a new sandbox.
  [[nodiscard]] Expected<void> restore(Sandbox& sandbox, const std::stop_token& stop);

  /// A warning that names what the copy lacks, or an empty text if it is whole.
  [[nodiscard]] std::string describe_omissions() const;

 private:
  struct Entry {
    CollectedFile file;
    bool is_omitted = false;  ///< Only the path is known.
  };

  [[nodiscard]] Expected<CollectedFiles> fetch_news(Sandbox& sandbox,
                                                    const std::stop_token& stop) const;
  void insert(Entry entry);
  void erase(const std::string& path);

  const Bytes workspace_size_;
  std::map<std::string, Entry> entries_;  // In this order, a folder comes before what is in it.
  std::int64_t content_size_ = 0;         // what the entries will take of a new sandbox's workspace
  std::int64_t names_size_ = 0;
  bool lacks_unnamed_entries_ = false;  ///< The supervisor says this anew with each update.
  bool has_dropped_entries_ = false;    ///< The supervisor does not send such an entry again.
};

}  // namespace mayfly
