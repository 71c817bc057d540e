#include "supervisor/process.hpp"

#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <map>

#include "base/kernel_files.hpp"
#include "base/spawn.hpp"
#include "wire/frames.hpp"

namespace mayfly::supervisor {
namespace {

// The paths at which a program is looked for. Each has a slash.
wire::Texts places_of(const std::string& name, const std::string& directory) {
  const auto anchored = [&](const std::string& path) {
    if (path.starts_with('/')) return path;
    return (directory.empty() ? "." : directory) + "/" + path;
  };
  if (name.find('/') != std::string::npos) return {anchored(name)};
  const char* search_path = getenv("PATH");
  std::string_view folders = search_path != nullptr ? search_path : "";
  wire::Texts places;
  while (true) {
    const std::string folder(folders.substr(0, folders.find(':')));
    places.push_back(
        anchored(folder.empty() ? name : std::string(folder).append("/").append(name)));
    if (folder.size() == folders.size()) return places;
    folders.remove_prefix(folder.size() + 1);
  }
}

wire::Texts environment_for(const wire::Spawn& spawn) {
  std::map<std::string, std::string> variables;
  const auto add = [&](std::string_view entry) {
    const std::size_t equals = entry.find('=');
    variables[std::string(entry.substr(0, equals))] = entry.substr(equals + 1);
  };
  for (char** entry = environ; *entry != nullptr; ++entry) add(*entry);
  for (const std::string& entry : spawn.env) add(entry);
  if (spawn.hold) {
    // The bootstrap takes both out again; see python/sitecustomize.py.
    std::string path = std::string(wire::volume_path) + "/python";
    if (variables.contains("PYTHONPATH")) path += ":" + variables["PYTHONPATH"];
    variables["PYTHONPATH"] = path;
    std::string& preload = variables["_MAYFLY_PRELOAD"];
    for (const std::string& module : spawn.preload) preload += module + " ";
  }
  wire::Texts entries;
  for (const auto& [name, value] : variables) entries.emplace_back(name).append("=").append(value);
  return entries;
}

wire::Number micros(const timeval& time) { return time.tv_sec * 1'000'000 + time.tv_usec; }

void add_usage(wire::Exit& exit, const rusage& usage) {
  exit.cpu_micros += micros(usage.ru_utime) + micros(usage.ru_stime);
  exit.peak_memory = std::max<wire::Number>(exit.peak_memory, usage.ru_maxrss * 1024);
}

// For such as the `tee` of `exec > >(tee log)`, which ends by itself just after the program.
void wait_a_moment(wire::Exit& total) {
  rusage usage{};
  for (int looks = 0; looks < 30; ++looks) {
    const pid_t pid = wait4(-1, nullptr, __WALL | WNOHANG, &usage);
    if (pid < 0) return;
    if (pid > 0) add_usage(total, usage);
    if (pid == 0) usleep(5000);
  }
}

void set_status(wire::Exit& exit, int status) {
  exit.code = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
  exit.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

}  // namespace

int start_process(const wire::Spawn& spawn, std::span<const Fd> descriptors, pid_t& pid) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  int number = 0;
  for (const Fd& fd : descriptors) posix_spawn_file_actions_adddup2(&actions, fd.get(), number++);
  if (!spawn.directory.empty())
    posix_spawn_file_actions_addchdir_np(&actions, spawn.directory.c_str());
  posix_spawnattr_t attributes;
  init_with_default_signals(attributes, POSIX_SPAWN_SETPGROUP);

  wire::Texts argv = spawn.argv;
  wire::Texts env = environment_for(spawn);
  const int error = posix_spawnp(&pid, argv[0].c_str(), &actions, &attributes,
                                 pointers_to(argv).data(), pointers_to(env).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) pid = 0;
  return error;
}

int check_program(const std::string& name, const std::string& directory) {
  int error = ENOENT;
  for (const std::string& path : places_of(name, directory)) {
    if (access(path.c_str(), X_OK) == 0) return 0;
    if (errno == EACCES) error = EACCES;
  }
  return error;
}

bool could_be_made(const std::string& name, const std::string& directory) {
  return std::ranges::any_of(places_of(name, directory), [](std::string path) {
    // The nearest of its folders that exists decides.
    for (std::size_t slash = path.rfind('/'); slash != std::string::npos; slash = path.rfind('/')) {
      path.resize(slash);
      if (access((path + "/").c_str(), W_OK) == 0) return true;
      if (errno != ENOENT) return false;
    }
    return false;
  });
}

std::optional<wire::Exit> reap_all(pid_t main, bool force) {
  // Orphans that ended earlier count towards the same program.
  static wire::Exit total;
  bool ending = force;
  if (force) kill(-1, SIGKILL);
  int status = 0;
  rusage usage{};
  for (pid_t pid = 0; (pid = wait4(-1, &status, __WALL | (ending ? 0 : WNOHANG), &usage)) > 0;) {
    add_usage(total, usage);
    if (pid == main) {
      set_status(total, status);
      if (!std::exchange(ending, true)) wait_a_moment(total);
    }
    // Again after each one, for a process that was being forked the last time.
    if (ending) kill(-1, SIGKILL);
  }
  return ending ? std::optional(std::exchange(total, {})) : std::nullopt;
}

std::optional<wire::Exit> reap_one(pid_t main, pid_t kernel, bool force) {
  if (force) kill(-main, SIGKILL);
  std::optional<wire::Exit> ended;
  int status = 0;
  rusage usage{};
  for (pid_t pid = 0;
       (pid = wait4(-1, &status, __WALL | (force && !ended ? 0 : WNOHANG), &usage)) > 0;) {
    if (pid != main && pid != kernel) continue;
    if (!ended) ended.emplace();
    set_status(*ended, status);
    if (pid == main) add_usage(*ended, usage);
    if (pid == kernel) ended->kernel_ended = true;
  }
  return ended;
}

wire::Number cpu_micros_of(pid_t pid) {
  clockid_t clock{};
  timespec time{};
  if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0) return 0;
  return time.tv_sec * 1'000'000 + time.tv_nsec / 1000;
}

wire::Number memory_of(pid_t pid) {
  const std::string pages = read_small_file("/proc/" + std::to_string(pid) + "/statm");
  const std::size_t space = pages.find(' ');
  if (space == std::string::npos) return 0;
  return std::strtol(&pages[space], nullptr, 10) * sysconf(_SC_PAGESIZE);
}

}  // namespace mayfly::supervisor
