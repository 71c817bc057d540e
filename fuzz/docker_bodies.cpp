#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "compat/docker/create_body.hpp"
#include "compat/docker/tar.hpp"
#include "container/scratch.hpp"
#include "plan/resolve.hpp"
#include "request/names.hpp"
#include "targets.hpp"
#include "wire/frames.hpp"

namespace mayfly::fuzz {
namespace {

void require_clear_error(const Error& error, std::string_view codes) {
  require(is_one_of(error.code, codes), "an error has one of the stated codes");
  require_one_line(error.message);
  require(!error.fix.empty(), "an error has a fix");
}

void require_body_error(const Error& error) {
  require_clear_error(error, "forbidden invalid_json invalid_request");
}

void require_absolute_path(const std::string& path) {
  require(path.starts_with('/') && is_sandbox_path(path), "a path is absolute and normalised");
}

void require_sound_process(const container::ProcessConfig& process) {
  for (const std::string& word : process.command) {
    require(word.find('\0') == std::string::npos, "an argument has no NUL");
  }
  for (const std::string& entry : process.env) {
    require(contains(entry, "=") && !entry.starts_with('='), "a variable has a name and a value");
    require(entry.find('\0') == std::string::npos, "a variable has no NUL");
  }
  if (!process.directory.empty()) require_absolute_path(process.directory);
  for (const std::string& warning : process.warnings) require_one_line(warning);
}

std::int64_t total_scratch_size(const std::vector<ScratchFolder>& folders) {
  std::int64_t total = 0;
  for (const ScratchFolder& folder : folders) {
    require(folder.size.count > 0, "a scratch folder has a limit");
    total += folder.size.count;
  }
  return total;
}

void require_within_policy(const container::Config& config, const PolicySpec& policy) {
  const Limits& limits = policy.limits;
  require(config.memory.count > 0 && config.memory <= limits.memory, "memory is within the policy");
  require(config.nano_cpus > 0 && config.nano_cpus <= limits.nano_cpus, "CPU is within the policy");
  require(config.processes > 0 && config.processes <= limits.processes, "so are the processes");
  require(!config.network, "the network stays closed");
  for (const container::Bind& bind : config.binds) require_absolute_path(bind.target);
  for (const container::WantedFolder& folder : config.folders) require_absolute_path(folder.path);

  const auto plan = container::plan_scratch(policy, config.folders, config.shm);
  if (!plan) return require_clear_error(plan.error(), "forbidden");
  const std::int64_t room = total_scratch_size(mounts_of(policy.filesystem).scratch);
  require(total_scratch_size(plan->folders) <= room, "scratch space is within the policy");
  for (const std::string& warning : plan->warnings) require_one_line(warning);
}

bool is_same_entry(const container::FileEntry& left, const container::FileEntry& right) {
  return left.path == right.path && left.mode == right.mode && left.content == right.content &&
         left.link_target == right.link_target;
}

}  // namespace

void docker_create(std::string_view bytes) {
  static const Policy default_policy;
  const PolicySpec& policy = spec_of(default_policy);
  if (const auto config = compat::docker::read_create_body(bytes, policy)) {
    require_sound_process(config->process);
    require_within_policy(*config, policy);
  } else {
    require_body_error(config.error());
  }

  if (const auto exec = compat::docker::read_exec_body(bytes, policy)) {
    require_sound_process(*exec);
  } else {
    require_body_error(exec.error());
  }
  const auto start = compat::docker::read_exec_start_body(bytes);
  if (!start) require_body_error(start.error());
}

void docker_tar(std::string_view bytes) {
  constexpr Bytes limit{128 * kib};
  const auto entries = compat::docker::read_tar(bytes, limit);
  if (!entries) return require_clear_error(entries.error(), "invalid_request request_too_large");

  std::int64_t total = 0;
  std::set<std::string> paths;
  for (const container::FileEntry& entry : *entries) {
    require(is_workspace_path(entry.path), "a path stays below the archive's folder");
    require(paths.insert(entry.path).second, "a path comes once");
    require(S_ISREG(entry.mode) || S_ISDIR(entry.mode) || S_ISLNK(entry.mode), "no special file");
    require((entry.mode & (S_ISUID | S_ISGID)) == 0, "no setuid bit");
    total += std::ssize(entry.content);
  }
  require(total <= limit.count && paths.size() <= wire::max_files, "the files are within limits");

  const auto again = compat::docker::read_tar(compat::docker::write_tar(*entries, 0, 0), limit);
  require(again && std::ranges::equal(*again, *entries, is_same_entry),
          "entries survive a rewrite");
}

}  // namespace mayfly::fuzz
