#include "backend/bubblewrap/command.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "backend/local/process.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "wire/frames.hpp"

namespace mayfly::bubblewrap {
namespace {

namespace fs = std::filesystem;

void add(wire::Texts& argv, const wire::Texts& more) {
  argv.insert(argv.end(), more.begin(), more.end());
}

// Before 0.7 it cannot give a tmpfs a size. It prints such as "bubblewrap 0.6.1".
bool is_too_old(std::string_view version) {
  const auto numbers = split(version.substr(version.find(' ') + 1), '.');
  return numbers.size() >= 2 && numbers[0] == "0" && parse_whole(numbers[1]).value_or(7) < 7;
}

void add_proc(wire::Texts& argv) {
  add(argv, {"--proc", "/proc"});
  // bwrap leaves /proc/sys writable for a guest that is root.
  for (const char* path : wire::read_only_paths) add(argv, {"--ro-bind-try", path, path});
  for (const std::string path : wire::masked_paths) {
    std::error_code absent;
    const fs::file_status status = fs::status(path, absent);
    if (absent || !path.starts_with("/proc")) continue;
    add(argv, fs::is_directory(status) ? wire::Texts{"--tmpfs", path, "--remount-ro", path}
                                       : wire::Texts{"--dev-bind", "/dev/null", path});
  }
}

// Of /sys there is only the memory cgroup, by which Node and Java size their heaps.
void add_cgroup(wire::Texts& argv, const local::Plan& plan) {
  for (const fs::path file : plan.joins) {
    const bool unified = file.filename() == "cgroup.procs";
    if (!unified && !file.native().starts_with("/sys/fs/cgroup/memory/")) continue;
    add(argv, {"--tmpfs", "/sys", "--dir", "/sys/fs/cgroup", "--ro-bind", file.parent_path(),
               unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/memory", "--remount-ro", "/sys"});
  }
}

}  // namespace

Expected<std::string> find_bwrap(const std::string& runtime) {
  auto path = local::need_program(runtime, "bwrap", "bubblewrap");
  if (!path) return path;
  const auto tried =
      local::run_tool({*path, "--unshare-pid", "--unshare-net", "--ro-bind", "/", "/", "--proc",
                       "/proc", "--size", "4096", "--tmpfs", "/sys", *path, "--version"});
  if (tried) return path;
  if (tried.error().retryable) return failure(tried);
  const std::string version(trim(local::run_tool({*path, "--version"}).value_or("")));
  if (is_too_old(version)) {
    return fail("runtime_missing",
                fmt::format("this host has {}, and mayfly needs 0.7 or later", printable(version)),
                "Debian 12 and Ubuntu 24.04 have such a version, and Ubuntu 22.04 does not. There, "
                "take it from conda-forge, or use Docker.");
  }
  return fail("runtime_missing", tried.error().message,
              "Without root, bubblewrap needs a kernel and an AppArmor profile that allow it user "
              "namespaces.");
}

void prepare_for_bwrap(local::Plan& plan) {
  // Root needs no user namespace, and without one the guest has a uid of its own on the host.
  if (geteuid() == 0) plan.confinement.work = wire::Confinement::user;
  local::add_tasks(plan, 1);
}

wire::Texts command(const std::string& bwrap, const local::Plan& plan, const wire::Texts& root) {
  wire::Texts argv{bwrap,           "--unshare-ipc",        "--unshare-pid", "--unshare-net",
                   "--unshare-uts", "--unshare-cgroup-try", "--hostname",    "sandbox",
                   "--as-pid-1",    "--die-with-parent"};
  if (geteuid() != 0) {
    add(argv, {"--unshare-user", "--uid", std::to_string(plan.policy.user.uid), "--gid",
               std::to_string(plan.policy.user.gid), "--cap-drop", "ALL"});
  }
  add(argv, root);
  const std::string volume(wire::volume_path);
  add(argv, {"--ro-bind", plan.layer + volume, volume, "--dev", "/dev"});
  add_proc(argv);
  add_cgroup(argv, plan);
  for (const wire::Scratch& scratch : wire::scratch_folders(plan.confinement)) {
    add(argv, {"--perms", scratch.guests_own ? "0755" : "1777", "--size",
               std::to_string(scratch.bytes), "--tmpfs", scratch.path});
  }
  add(argv, {"--remount-ro", "/dev"});
  if (plan.confinement.read_only) add(argv, {"--remount-ro", "/"});
  add(argv, local::supervisor_command());
  return argv;
}

}  // namespace mayfly::bubblewrap
