#pragma once

#include <atomic>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "container/sandbox_files.hpp"

namespace mayfly::container {

/// The writable files of a container that has no sandbox: those that were uploaded before its
/// start, and those that it had at its end. One thread may use it at a time, except for `memory`.
class KeptFiles {
 public:
  /// The scratch folders must outlive it.
  explicit KeptFiles(const std::vector<ScratchFolder>& scratch) : scratch_(scratch) {}

  /// Adds an entry and the folders that lead to it. It replaces whatever was at those paths.
  void add(FileEntry entry);
  /// Takes in the scratch folders of a sandbox whose processes have ended, up to the limit.
  void save(Sandbox& sandbox, Bytes limit, const std::stop_token& stop);
  /// Puts the files into a new sandbox.
  [[nodiscard]] Expected<void> restore(Sandbox& sandbox, const std::stop_token& stop) const;
  void clear();
  /// The scratch folders that could not be saved whole.
  [[nodiscard]] const std::vector<std::string>& partial_folders() const { return partial_folders_; }

  /// Gives the path that a sandbox would reach. The three calls below follow no link themselves.
  [[nodiscard]] std::string follow_links(std::string path) const;
  /// Whether only this class can tell what is at the path, since it hides the image's files.
  [[nodiscard]] bool covers(const std::string& path) const;
  [[nodiscard]] std::optional<PathInfo> stat(const std::string& path) const;
  /// The tree is empty if nothing is at the path, and is not whole if it passes the limit.
  [[nodiscard]] Tree read(const std::string& path, Bytes limit) const;

  [[nodiscard]] std::int64_t memory() const { return memory_; }

 private:
  [[nodiscard]] std::optional<FileEntry> implied_folder(const std::string& path) const;
  [[nodiscard]] const FileEntry* link_on(const std::string& path) const;
  void erase_tree(const std::string& path);

  const std::vector<ScratchFolder>& scratch_;
  std::map<std::string, FileEntry> entries_;
  std::vector<std::string> partial_folders_;
  std::atomic<std::int64_t> memory_ = 0;
};

/// About what the entry costs in memory.
[[nodiscard]] std::int64_t memory_of(const FileEntry& entry);

}  // namespace mayfly::container
