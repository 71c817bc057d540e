#include "keeper/clean_up.hpp"

#include <ftw.h>
#include <sys/mount.h>
#include <sys/wait.h>

#include <algorithm>
#include <chrono>
#include <cstdio>

#include "base/kernel_files.hpp"
#include "keeper/start.hpp"

namespace mayfly::keeper {
namespace {

using namespace std::chrono_literals;

constexpr auto retry_time = 10s;
constexpr long first_pause_ns = 2'000'000;
constexpr long longest_pause_ns = 100'000'000;
// These bound the descriptors that nftw may have open at once.
constexpr int cgroup_walk_descriptors = 8;
constexpr int folder_walk_descriptors = 64;

// Repeats an attempt until it succeeds, and returns false if `retry_time` runs out first. The pause
// between attempts grows, but is cut short when a child exits.
template <class Attempt>
bool retry_with_backoff(Attempt attempt) {
  sigset_t child_exited;
  sigemptyset(&child_exited);
  sigaddset(&child_exited, SIGCHLD);
  const auto deadline = std::chrono::steady_clock::now() + retry_time;
  timespec pause{0, first_pause_ns};
  while (!attempt()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    sigtimedwait(&child_exited, nullptr, &pause);
    pause.tv_nsec = std::min(pause.tv_nsec * 3 / 2, longest_pause_ns);
  }
  return true;
}

// Reaps the children that have exited, and returns whether no child is left.
bool reap_children() {
  while (true) {
    const pid_t pid = waitpid(-1, nullptr, WNOHANG | __WALL);
    if (pid == 0) return false;
    if (pid < 0) return true;
  }
}

void kill_cgroup_members(const wire::Texts& cgroups) {
  for (const std::string& cgroup : cgroups) kill_listed(cgroup + "/cgroup.procs");
}

int remove_entry(const char* path, const struct stat* /*status*/, int /*kind*/, FTW* /*place*/) {
  return std::remove(path);
}

int remove_if_folder(const char* path, const struct stat* /*status*/, int kind, FTW* /*place*/) {
  return kind == FTW_DP ? rmdir(path) : 0;
}

// Returns whether the cgroup is gone.
bool remove_cgroup(const std::string& path) {
  if (rmdir(path.c_str()) == 0 || errno == ENOENT) return true;
  // A runtime may have made cgroups of its own below this one.
  return nftw(path.c_str(), remove_if_folder, cgroup_walk_descriptors, FTW_DEPTH | FTW_PHYS) == 0;
}

// Runs a clean-up command and waits for it. Each of its words ends in a NUL.
void run_command(std::string_view words) {
  wire::Start command;
  std::size_t word_size = words.find('\0');
  while (word_size != std::string_view::npos) {
    command.argv.emplace_back(words.substr(0, word_size));
    words.remove_prefix(word_size + 1);
    word_size = words.find('\0');
  }
  const pid_t child = start(command);
  if (child != 0) retry_with_backoff(reap_children);
}

// Makes one attempt, and drops the cgroups that are gone from the list. Returns whether no child
// and no cgroup is left.
bool remove_processes_and_cgroups(wire::Texts& cgroups) {
  kill_listed("/proc/thread-self/children");
  const bool children_gone = reap_children();
  // The children go first, because a runtime that is still starting would make the cgroups again.
  if (children_gone) std::erase_if(cgroups, remove_cgroup);
  kill_cgroup_members(cgroups);
  return children_gone && cgroups.empty();
}

// Newer gVisor keeps a network namespace mounted in its state folder, which is the working folder.
void unmount_gvisor_namespace() {
  while (umount2("null-netns", MNT_DETACH | UMOUNT_NOFOLLOW) == 0) {
    // Each call removes only the topmost mount.
  }
}

}  // namespace

bool clean_up(const std::string& folder, const wire::Leftovers& leftovers) {
  if (!leftovers.commands.empty()) kill_cgroup_members(leftovers.cgroups);
  for (const std::string& command : leftovers.commands) run_command(command);

  wire::Texts cgroups = leftovers.cgroups;
  const bool all_gone = retry_with_backoff([&] { return remove_processes_and_cgroups(cgroups); });
  for (const std::string& file : leftovers.files) unlink(file.c_str());
  unmount_gvisor_namespace();
  if (!all_gone) return false;
  constexpr int walk_flags = FTW_DEPTH | FTW_PHYS | FTW_MOUNT;
  return nftw(folder.c_str(), remove_entry, folder_walk_descriptors, walk_flags) == 0;
}

}  // namespace mayfly::keeper
