#include "backend/bubblewrap/command.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>

#include "backend/common/confinement.hpp"
#include "backend/local/process.hpp"
#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "wire/frames.hpp"

namespace mayfly::bubblewrap {
namespace {

namespace fs = std::filesystem;

// Before version 0.7, bwrap cannot give a tmpfs a size.
constexpr std::int64_t oldest_minor_version = 7;

// Root needs no user namespace, and without one the guest has a uid of its own on the host.
bool uses_user_namespace() { return geteuid() != 0; }

void append(wire::Texts& argv, const wire::Texts& more) {
  argv.insert(argv.end(), more.begin(), more.end());
}

// The version is a text such as "bubblewrap 0.6.1".
bool is_too_old(std::string_view version) {
  const auto numbers = split(version.substr(version.find(' ') + 1), '.');
  if (numbers.size() < 2 || numbers[0] != "0") return false;
  const auto minor = parse_whole(numbers[1]);
  return minor && *minor < oldest_minor_version;
}

void append_proc(wire::Texts& argv) {
  append(argv, {"--proc", "/proc"});
  // bwrap would leave /proc/sys writable for a guest that is root.
  for (const char* path : wire::read_only_paths) append(argv, {"--ro-bind-try", path, path});
  for (const std::string path : wire::masked_paths) {
    if (!path.starts_with("/proc")) continue;
    std::error_code is_absent;
    const fs::file_status status = fs::status(path, is_absent);
    if (is_absent) continue;
    if (fs::is_directory(status)) {
      append(argv, {"--tmpfs", path, "--remount-ro", path});
    } else {
      append(argv, {"--dev-bind", "/dev/null", path});
    }
  }
}

// The sandbox's /sys holds only its memory cgroup, by which Node and Java size their heaps.
void append_memory_cgroup(wire::Texts& argv, const local::Instance& instance) {
  for (const fs::path join_file : instance.cgroup_join_files) {
    const bool is_v2 = join_file.filename() == "cgroup.procs";
    if (!is_v2 && !join_file.native().starts_with("/sys/fs/cgroup/memory/")) continue;
    const char* target = is_v2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/memory";
    append(argv, {"--tmpfs", "/sys", "--dir", "/sys/fs/cgroup"});
    append(argv, {"--ro-bind", join_file.parent_path(), target, "--remount-ro", "/sys"});
  }
}

}  // namespace

Expected<std::string> find_bwrap(const std::string& runtime) {
  auto path = local::require_program(runtime, "bwrap", "bubblewrap");
  if (!path) return path;
  // This trial uses every feature that a host or an old bwrap may lack. It binds none of the host's
  // folders, since that fails if a mount in them goes meanwhile. So the sandbox has no program, and
  // the trial has passed once bwrap looks for one.
  const auto trial = local::run_tool({*path, "--unshare-pid", "--unshare-net", "--proc", "/proc",
                                      "--size", "4096", "--tmpfs", "/sys", "/absent"});
  if (trial || contains(trial.error().message, "execvp /absent")) return path;
  if (trial.error().retryable) return failure(trial);

  const std::string version(trim(local::run_tool({*path, "--version"}).value_or("")));
  if (is_too_old(version)) {
    return fail("runtime_missing",
                fmt::format("this host has {}, and mayfly needs 0.7 or later", printable(version)),
                "Debian 12 and Ubuntu 24.04 have such a version, and Ubuntu 22.04 does not. There, "
                "take it from conda-forge, or use Docker.");
  }
  return fail("runtime_missing", trial.error().message,
              "Without root, bubblewrap needs a kernel and an AppArmor profile that allow it user "
              "namespaces.");
}

wire::Confinement::Work work_after_bwrap() {
  return uses_user_namespace() ? wire::Confinement::filter_only : wire::Confinement::user;
}

wire::Texts command(const SandboxSpec& spec, const local::Instance& instance,
                    const wire::Texts& root_arguments) {
  wire::Texts argv{find_program("bwrap")};
  append(argv,
         {"--unshare-ipc", "--unshare-pid", "--unshare-net", "--unshare-uts",
          "--unshare-cgroup-try", "--hostname", "sandbox", "--as-pid-1", "--die-with-parent"});
  if (uses_user_namespace()) {
    append(argv, {"--unshare-user", "--uid", std::to_string(spec.user.uid), "--gid",
                  std::to_string(spec.user.gid), "--cap-drop", "ALL"});
  }
  append(argv, root_arguments);
  const std::string volume(wire::volume_path);
  append(argv, {"--ro-bind", instance.supervisor_layer + volume, volume, "--dev", "/dev"});
  append_proc(argv);
  append_memory_cgroup(argv, instance);
  for (const ScratchFolder& folder : spec.mounts.in_mount_order()) {
    append(argv, {"--perms", folder.owned_by_guest ? "0755" : "1777", "--size",
                  std::to_string(folder.size.count), "--tmpfs", folder.path});
  }
  append(argv, {"--remount-ro", "/dev"});
  if (spec.mounts.read_only_root) append(argv, {"--remount-ro", "/"});
  append(argv, supervisor_command());
  return argv;
}

}  // namespace mayfly::bubblewrap
