#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "backend/backend.hpp"
#include "backend/local/cgroup_limits.hpp"
#include "mayfly/error.hpp"

namespace mayfly::local {

/// The host's cgroups, on v1 or v2. Each sandbox gets a cgroup inside a parent called "mayfly",
/// which is as near to the top of the hierarchy as this process has the right to put it.
///
/// A function that takes a name is about the sandbox of that name. The const functions are
/// thread-safe.
class Cgroups {
 public:
  /// Looks at the host, and changes nothing.
  Cgroups();

  /// Makes the "mayfly" parents, and on v2 enables their controllers above them. Both changes stay.
  void make_parents();

  /// Makes a cgroup without limits, and returns the same functions for sandboxes inside that one.
  [[nodiscard]] Expected<Cgroups> make_group(const std::string& name) const;

  [[nodiscard]] int version() const { return is_v2_ ? 2 : 1; }
  /// Whether a sandbox's cgroup can enforce the limit. Before make_parents, that is judged from
  /// this user's rights and from what other cgroups have.
  [[nodiscard]] bool can_enforce(Limit limit) const;

  /// Returns the cgroup's path from the top of a hierarchy, as an OCI spec has it.
  [[nodiscard]] std::string path(const std::string& name) const {
    return parent_path_ + "/" + name;
  }
  /// Returns the folders that mayfly itself makes for the sandbox.
  [[nodiscard]] std::vector<std::string> own_folders(const std::string& name) const;
  /// Returns every folder that mayfly or an OCI runtime may make for the sandbox.
  [[nodiscard]] std::vector<std::string> all_folders(const std::string& name) const;
  /// Returns the files to which a new process writes "0" to join the sandbox's cgroup.
  [[nodiscard]] std::vector<std::string> join_files(const std::string& name) const;

  struct Setting {
    std::string path;
    std::string value;
  };
  /// Returns what `create` writes into the cgroup's files, in that order.
  [[nodiscard]] std::vector<Setting> settings(const std::string& name,
                                              const CgroupLimits& limits) const;

  [[nodiscard]] Expected<void> create(const std::string& name, const CgroupLimits& limits) const;
  void lift_memory_limit(const std::string& name) const;
  void kill_all(const std::string& name) const;
  /// These three return nothing if the cgroup does not tell.
  [[nodiscard]] std::optional<bool> saw_memory_kill(const std::string& name) const;
  [[nodiscard]] std::optional<std::chrono::nanoseconds> cpu_time(const std::string& name) const;
  [[nodiscard]] std::optional<MemoryUse> memory_use(const std::string& name) const;

  /// A controller's file, which has a different name on each version.
  struct ControlFile {
    const char* controller;
    const char* v1_name;
    const char* v2_name;
  };

 private:
  void find_v1_parent(const std::string& mount, const std::string& controller);
  void find_v2_parent(const std::string& mount);
  [[nodiscard]] bool make_parent(const std::string& controller, const std::string& parent) const;
  [[nodiscard]] bool has_optional_file(const ControlFile& file) const;
  /// Returns an empty path if the file's controller is not available.
  [[nodiscard]] std::string path_of(const ControlFile& file, const std::string& name) const;

  bool is_v2_ = false;
  bool has_made_parents_ = false;
  std::string parent_path_ = "/mayfly";
  std::vector<std::string> mounts_;
  std::map<std::string, std::string> parents_;  // The parent's folder, for each usable controller.
};

}  // namespace mayfly::local
