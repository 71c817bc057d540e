#include "supervisor/programs.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <map>

#include "base/spawn.hpp"
#include "wire/frames.hpp"

namespace mayfly::supervisor {
namespace {

std::string_view search_path_of(const wire::Spawn& spawn) {
  constexpr std::string_view prefix = "PATH=";
  const char* inherited = getenv("PATH");
  std::string_view path = inherited != nullptr ? inherited : "";
  if (!spawn.searches_own_path) return path;
  for (const std::string_view entry : spawn.env) {
    if (entry.starts_with(prefix)) path = entry.substr(prefix.size());
  }
  return path;
}

// Gives the paths at which a program is looked for. Each of them has a slash.
wire::Texts candidate_paths(const std::string& name, const wire::Spawn& spawn) {
  const auto from_directory = [&](const std::string& path) {
    if (path.starts_with('/')) return path;
    return (spawn.directory.empty() ? "." : spawn.directory) + "/" + path;
  };
  if (name.find('/') != std::string::npos) return {from_directory(name)};
  std::string_view folders = search_path_of(spawn);
  wire::Texts paths;
  while (true) {
    const std::size_t colon = folders.find(':');
    std::string path(folders.substr(0, colon));
    if (!path.empty()) path += '/';
    path += name;
    paths.push_back(from_directory(path));
    if (colon == std::string_view::npos) return paths;
    folders.remove_prefix(colon + 1);
  }
}

struct FoundProgram {
  std::string path{};
  int error = 0;  // This is an errno if the program is missing, or may not be run.
};

FoundProgram look_for(const std::string& name, const wire::Spawn& spawn) {
  int error = ENOENT;
  for (const std::string& path : candidate_paths(name, spawn)) {
    if (access(path.c_str(), X_OK) == 0) return {.path = path};
    if (errno == EACCES) error = EACCES;
  }
  return {.error = error};
}

// Whether the guest could create the file. The nearest of its folders that exists decides that.
bool is_creatable(std::string path) {
  while (true) {
    const std::size_t slash = path.rfind('/');
    if (slash == std::string::npos) return false;
    path.resize(slash);
    if (access((path + "/").c_str(), W_OK) == 0) return true;
    if (errno != ENOENT) return false;
  }
}

int spawn_program(const std::string& program, const wire::Spawn& spawn,
                  std::span<const Fd> descriptors, pid_t& pid) {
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
  const int error = posix_spawnp(&pid, program.c_str(), &actions, &attributes,
                                 pointers_to(argv).data(), pointers_to(env).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

// Prepares a forked child, and runs the program in it. It returns only if a step has failed.
void become_program(const std::string& program, const wire::Spawn& spawn,
                    std::span<const Fd> descriptors) {
  restore_default_signals();
  int number = 0;
  for (const Fd& fd : descriptors) {
    if (dup2(fd.get(), number++) < 0) return;
  }
  if (setsid() < 0) return;
  if (spawn.has_terminal && ioctl(STDIN_FILENO, TIOCSCTTY, 0) != 0) return;
  if (!spawn.directory.empty() && chdir(spawn.directory.c_str()) != 0) return;
  const wire::Numbers& limits = spawn.resource_limits;
  for (std::size_t at = 0; at + 2 < limits.size(); at += 3) {
    const rlimit limit{static_cast<rlim_t>(limits[at + 1]), static_cast<rlim_t>(limits[at + 2])};
    if (setrlimit(static_cast<int>(limits[at]), &limit) != 0) return;
  }
  wire::Texts argv = spawn.argv;
  wire::Texts env = environment_for(spawn);
  execvpe(program.c_str(), pointers_to(argv).data(), pointers_to(env).data());
}

// This is slower than posix_spawn, which can set neither a terminal nor a resource limit.
int fork_program(const std::string& program, const wire::Spawn& spawn,
                 std::span<const Fd> descriptors, pid_t& pid) {
  // The child writes its errno to this pipe. A successful exec closes the pipe instead.
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return errno;
  const Fd read_end(ends[0]);
  Fd write_end(ends[1]);
  pid = fork();
  if (pid < 0) return errno;
  int error = 0;
  if (pid == 0) {
    become_program(program, spawn, descriptors);
    error = errno;
    std::ignore = write(write_end.get(), &error, sizeof error);
    _exit(1);
  }
  write_end.reset();
  return read(read_end.get(), &error, sizeof error) > 0 ? error : 0;
}

}  // namespace

void restore_default_signals() {
  sigset_t no_signals;
  sigemptyset(&no_signals);
  sigprocmask(SIG_SETMASK, &no_signals, nullptr);
  for (int number = 1; number < NSIG; ++number) std::ignore = signal(number, SIG_DFL);
}

wire::Texts environment_for(const wire::Spawn& spawn) {
  std::map<std::string, std::string> variables;
  const auto add = [&](std::string_view entry) {
    const std::size_t equals = entry.find('=');
    variables[std::string(entry.substr(0, equals))] = entry.substr(equals + 1);
  };
  for (char** entry = environ; *entry != nullptr; ++entry) add(*entry);
  for (const std::string& entry : spawn.env) add(entry);
  // Each bootstrap undoes these changes; see python/sitecustomize.py and node/bootstrap.js.
  const std::string volume(wire::volume_path);
  if (spawn.is_node) {
    variables["NODE_OPTIONS"] += " --require=" + volume + "/node/bootstrap.js";
  }
  if (spawn.uses_bootstrap) {
    std::string path = volume + "/python";
    if (variables.contains("PYTHONPATH")) path += ":" + variables["PYTHONPATH"];
    variables["PYTHONPATH"] = path;
    variables["LD_PRELOAD"] += ":" + volume + "/preload.so";
    std::string& preload = variables["_MAYFLY_PRELOAD"];
    for (const std::string& module : spawn.preload) preload += module + " ";
  }
  wire::Texts entries;
  for (const auto& [name, value] : variables) entries.emplace_back(name).append("=").append(value);
  return entries;
}

int start_program(const wire::Spawn& spawn, std::span<const Fd> descriptors, pid_t& pid) {
  FoundProgram program{.path = spawn.argv.front()};
  if (spawn.searches_own_path) program = look_for(spawn.argv.front(), spawn);
  if (program.error != 0) return program.error;
  const bool needs_fork = spawn.has_terminal || !spawn.resource_limits.empty();
  const int error = needs_fork ? fork_program(program.path, spawn, descriptors, pid)
                               : spawn_program(program.path, spawn, descriptors, pid);
  if (error != 0) pid = 0;
  return error;
}

std::optional<wire::Fault> check_programs(const wire::Spawn& spawn) {
  wire::Texts required{spawn.argv.front()};
  const std::string& next = spawn.next_program;
  if (!next.empty() && std::ranges::none_of(candidate_paths(next, spawn), is_creatable)) {
    required.push_back(next);
  }
  for (const std::string& name : required) {
    const int error = look_for(name, spawn).error;
    if (error != 0) return wire::Fault{.is_program = true, .name = name, .error = error};
  }
  return std::nullopt;
}

}  // namespace mayfly::supervisor
