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

// Tries until it works, or a child ends and it is worth another try, for a bounded time.
template <class Attempt>
bool persist(Attempt attempt) {
  sigset_t child;
  sigemptyset(&child);
  sigaddset(&child, SIGCHLD);
  const auto end = std::chrono::steady_clock::now() + 10s;
  for (timespec pause{0, 2'000'000}; !attempt();
       pause.tv_nsec = std::min(pause.tv_nsec * 3 / 2, 100'000'000L)) {
    if (std::chrono::steady_clock::now() > end) return false;
    sigtimedwait(&child, nullptr, &pause);
  }
  return true;
}

bool has_children() {
  pid_t pid = 0;
  while ((pid = waitpid(-1, nullptr, WNOHANG | __WALL)) > 0) {
  }
  return pid == 0;
}

bool end_children() {
  kill_listed("/proc/thread-self/children");
  return !has_children();
}

void kill_in(const wire::Texts& cgroups) {
  for (const std::string& cgroup : cgroups) kill_listed(cgroup + "/cgroup.procs");
}

int remove_entry(const char* path, const struct stat* /*status*/, int /*kind*/, FTW* /*place*/) {
  return std::remove(path);
}

int remove_folder(const char* path, const struct stat* /*status*/, int kind, FTW* /*place*/) {
  return kind == FTW_DP ? rmdir(path) : 0;
}

// A runtime may have made cgroups below it.
bool remove_cgroup(const std::string& path) {
  return rmdir(path.c_str()) == 0 || errno == ENOENT ||
         nftw(path.c_str(), remove_folder, 8, FTW_DEPTH | FTW_PHYS) == 0;
}

void run_command(std::string_view words) {
  wire::Start command;
  for (std::size_t end = 0; (end = words.find('\0')) != std::string_view::npos;
       words.remove_prefix(end + 1))
    command.argv.emplace_back(words.substr(0, end));
  if (start(command) != 0) persist([] { return !has_children(); });
}

}  // namespace

bool clean_up(const std::string& folder, const wire::Leftovers& leftovers) {
  if (!leftovers.commands.empty()) kill_in(leftovers.cgroups);
  for (const std::string& command : leftovers.commands) run_command(command);
  wire::Texts cgroups = leftovers.cgroups;
  const bool gone = persist([&] {
    // Not before the children are gone, since a runtime that still starts would make them anew.
    const bool alone = end_children();
    if (alone) std::erase_if(cgroups, remove_cgroup);
    kill_in(cgroups);
    return alone && cgroups.empty();
  });
  for (const std::string& file : leftovers.files) unlink(file.c_str());
  // Newer gVisor keeps a network namespace mounted in its state folder.
  while (umount2("null-netns", MNT_DETACH | UMOUNT_NOFOLLOW) == 0) {
  }
  return gone && nftw(folder.c_str(), remove_entry, 64, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) == 0;
}

}  // namespace mayfly::keeper
