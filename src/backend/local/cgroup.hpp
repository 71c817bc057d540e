#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "mayfly/error.hpp"

namespace mayfly::local {

/// What a sandbox's cgroup holds it to; none where a limit is waived and not to be had.
struct CgroupLimits {
  std::optional<std::int64_t> memory;
  bool no_swap = false;
  std::optional<std::int64_t> cpu_quota;
  std::optional<std::int64_t> tasks;
};

/// Where this process may make cgroups, on v1 or v2: in one called "mayfly", as near to the top as
/// it has the right. The member functions that take a name are about the sandbox of that name.
class Cgroups {
 public:
  /// Looks at the host, and changes nothing.
  Cgroups();

  /// Makes the "mayfly" cgroups, and on v2 enables their controllers above them. Both stay.
  void make_parents();

  [[nodiscard]] int version() const { return unified_ ? 2 : 1; }
  /// Whether "memory", "swap", "cpus" or "processes" can be limited. Before make_parents, that is
  /// judged from this user's rights and from what other cgroups have.
  [[nodiscard]] bool can_limit(const std::string& limit) const;

  /// From the top of a hierarchy, as an OCI spec has it.
  [[nodiscard]] std::string path(const std::string& name) const { return path_ + "/" + name; }
  /// Every folder that we or an OCI runtime may make.
  [[nodiscard]] std::vector<std::string> folders(const std::string& name) const;
  /// The files to which a new process writes "0" to join.
  [[nodiscard]] std::vector<std::string> joins(const std::string& name) const;

  [[nodiscard]] Expected<void> create(const std::string& name, const CgroupLimits& limits) const;
  void kill_all(const std::string& name) const;
  /// None if it cannot be told.
  [[nodiscard]] std::optional<bool> saw_memory_kill(const std::string& name) const;
  [[nodiscard]] std::optional<std::chrono::nanoseconds> cpu_time(const std::string& name) const;

 private:
  void find_v1(const std::string& mount, const std::string& controller);
  void find_v2(const std::string& mount);
  [[nodiscard]] std::vector<std::string> own_folders(const std::string& name) const;
  /// Empty without the controller.
  [[nodiscard]] std::string file(const char* controller, const std::string& name, const char* v1,
                                 const char* v2) const;

  bool unified_ = false;
  bool made_ = false;
  std::string path_ = "/mayfly";
  std::vector<std::string> mounts_;
  std::map<std::string, std::string> parents_;  // by controller
};

}  // namespace mayfly::local
