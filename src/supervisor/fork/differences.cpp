#include "supervisor/fork/differences.hpp"

#include <dirent.h>
#include <sys/stat.h>

#include <array>
#include <string>
#include <string_view>

#include "base/kernel_files.hpp"
#include "wire/fork_protocol.hpp"

namespace mayfly::supervisor {
namespace {

constexpr std::array equal_status_fields{"Uid",     "Gid",     "Groups",    "CapInh",
                                         "CapPrm",  "CapEff",  "CapBnd",    "CapAmb",
                                         "Threads", "Seccomp", "NoNewPrivs"};

// Returns the value in a line such as "Uid:\t0\t0", or nothing if there is no such line.
std::string_view status_field(std::string_view status, const std::string& name) {
  const std::string line_start = "\n" + name + ":\t";
  const std::size_t at = status.find(line_start);
  if (at == std::string_view::npos) return {};
  const std::string_view rest = status.substr(at + line_start.size());
  return rest.substr(0, rest.find('\n'));
}

long filter_count(std::string_view status) {
  return std::strtol(std::string(status_field(status, "Seccomp_filters")).c_str(), nullptr, 10);
}

// Returns an empty text if the link cannot be read.
std::string link_target(const std::string& path) {
  std::array<char, 64> target{};
  const ssize_t size = readlink(path.c_str(), target.data(), target.size());
  return size > 0 ? std::string(target.data(), static_cast<std::size_t>(size)) : "";
}

// Two mounts of one image have the same inodes, so only a mount's id tells them apart.
bool has_same_root(const std::string& folder) {
  struct statx own {};
  struct statx other {};
  constexpr unsigned wanted = STATX_INO | STATX_MNT_ID;
  if (statx(AT_FDCWD, "/", 0, wanted, &own) != 0) return false;
  if (statx(AT_FDCWD, (folder + "root").c_str(), 0, wanted, &other) != 0) return false;
  return own.stx_mnt_id == other.stx_mnt_id && own.stx_ino == other.stx_ino;
}

bool has_only_its_socket(const std::string& folder) {
  DIR* descriptors = opendir((folder + "fd").c_str());
  if (descriptors == nullptr) return false;
  const std::string expected = std::to_string(wire::fork_streams_fd);
  bool has_others = false;
  while (const dirent* entry = readdir(descriptors)) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != ".." && name != expected) has_others = true;
  }
  closedir(descriptors);
  return !has_others;
}

}  // namespace

wire::Texts differences_from_own(pid_t fork) {
  const std::string own = "/proc/self/";
  const std::string other = "/proc/" + std::to_string(fork) + "/";
  wire::Texts differences;

  const std::string own_status = read_small_file(own + "status");
  const std::string other_status = read_small_file(other + "status");
  for (const std::string field : equal_status_fields) {
    if (status_field(own_status, field) != status_field(other_status, field)) {
      differences.push_back(field);
    }
  }
  // The fork has a template's filter in place of the supervisor's, and one more that forbids setns.
  if (filter_count(other_status) != filter_count(own_status) + 1) {
    differences.emplace_back("its system-call filters");
  }
  for (const std::string name : wire::fork_namespaces) {
    const std::string link = "ns/" + name;
    const std::string target = link_target(other + link);
    if (target.empty() || target != link_target(own + link)) {
      differences.push_back("its " + name + " namespace");
    }
  }
  if (read_small_file(other + "cgroup") != read_small_file(own + "cgroup")) {
    differences.emplace_back("its cgroups");
  }
  if (!has_same_root(other)) differences.emplace_back("its root");
  if (!has_only_its_socket(other)) differences.emplace_back("its descriptors");
  return differences;
}

}  // namespace mayfly::supervisor
