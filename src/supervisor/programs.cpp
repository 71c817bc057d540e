#include "supervisor/programs.hpp"

#include <spawn.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <map>

#include "base/spawn.hpp"
#include "wire/frames.hpp"

namespace mayfly::supervisor {
namespace {

// Gives the paths at which a program is looked for. Each of them has a slash.
wire::Texts candidate_paths(const std::string& name, const std::string& directory) {
  const auto from_directory = [&](const std::string& path) {
    if (path.starts_with('/')) return path;
    return (directory.empty() ? "." : directory) + "/" + path;
  };
  if (name.find('/') != std::string::npos) return {from_directory(name)};
  const char* search_path = getenv("PATH");
  std::string_view folders = search_path != nullptr ? search_path : "";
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

// Returns 0 if the program would be found and may be run, and otherwise an errno.
int check_program(const std::string& name, const std::string& directory) {
  int error = ENOENT;
  for (const std::string& path : candidate_paths(name, directory)) {
    if (access(path.c_str(), X_OK) == 0) return 0;
    if (errno == EACCES) error = EACCES;
  }
  return error;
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

wire::Texts environment_for(const wire::Spawn& spawn) {
  std::map<std::string, std::string> variables;
  const auto add = [&](std::string_view entry) {
    const std::size_t equals = entry.find('=');
    variables[std::string(entry.substr(0, equals))] = entry.substr(equals + 1);
  };
  for (char** entry = environ; *entry != nullptr; ++entry) add(*entry);
  for (const std::string& entry : spawn.env) add(entry);
  if (spawn.uses_bootstrap) {
    // The bootstrap removes both variables again; see python/sitecustomize.py.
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

}  // namespace

int start_program(const wire::Spawn& spawn, std::span<const Fd> descriptors, pid_t& pid) {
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

std::optional<wire::Fault> check_programs(const wire::Spawn& spawn) {
  wire::Texts required{spawn.argv.front()};
  const std::string& next = spawn.next_program;
  if (!next.empty() && std::ranges::none_of(candidate_paths(next, spawn.directory), is_creatable)) {
    required.push_back(next);
  }
  for (const std::string& name : required) {
    const int error = check_program(name, spawn.directory);
    if (error != 0) return wire::Fault{.is_program = true, .name = name, .error = error};
  }
  return std::nullopt;
}

}  // namespace mayfly::supervisor
