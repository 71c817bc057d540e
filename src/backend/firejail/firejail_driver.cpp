#include "backend/firejail/firejail_driver.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include "backend/common/confinement.hpp"
#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace mayfly::firejail {
namespace {

constexpr const char* runtime_name = "firejail";
constexpr const char* config_file = "/etc/firejail/firejail.config";
// The cgroup also holds firejail, its PID 1 and the supervisor's parent.
constexpr std::int64_t firejail_tasks = 3;

bool allows_chroot() {
  constexpr std::string_view setting = "chroot ";
  const std::string config = read_file(config_file, {mib}).value_or("");
  bool allowed = false;
  for (const std::string_view raw_line : split(config, '\n')) {
    const std::string_view line = trim(raw_line);
    if (line.starts_with(setting)) allowed = trim(line.substr(setting.size())) == "yes";
  }
  return allowed;
}

// firejail needs these folders in its jail, and writes to them, even the host's resolv.conf. So the
// image is not the jail itself, but a folder inside it.
Expected<void> make_jail(const std::string& jail) {
  for (const char* folder :
       {"", "/dev", "/etc", "/proc", "/run", "/sys", "/tmp", "/var", "/var/tmp"}) {
    const std::string path = jail + folder;
    if (mkdir(path.c_str(), 0755) != 0) return unwritable(path);
  }
  return {};
}

wire::Texts command() {
  // Without this variable, firejail takes any PID namespace for a jail of its own and makes none.
  wire::Texts argv{"/usr/bin/env", "container=lxc", find_program("firejail")};
  argv.insert(argv.end(),
              {"--quiet", "--noprofile", "--net=none", "--ipc-namespace", "--chroot=root"});
  for (const std::string& word : supervisor_command()) argv.push_back(word);
  return argv;
}

class FirejailDriver : public local::ProgramDriver {
 public:
  Expected<std::string> check(const PolicySpec& policy, const std::stop_token& /*stop*/) override {
    if (!policy.capabilities.empty()) return local::unsupported(runtime_name, "capabilities");
    // For a user whom it does not allow, firejail would run the program with no jail at all.
    const auto is_root = local::require_root("the runtime firejail");
    if (!is_root) return failure(is_root);
    auto path = local::require_program(runtime_name, "firejail", "firejail");
    if (!path) return path;
    if (!allows_chroot()) {
      return fail("runtime_missing", "firejail is not allowed to change the root on this host",
                  fmt::format("Ask the host's admin to put `chroot yes` in {}, or use bubblewrap.",
                              config_file));
    }
    return path;
  }

  [[nodiscard]] wire::Confinement::Work supervisor_work() const override {
    return wire::Confinement::root;
  }

  [[nodiscard]] local::CgroupLimits cgroup_limits(const SandboxSpec& spec) const override {
    return local::cgroup_limits_of(spec, firejail_tasks);
  }

  Expected<void> start(const SandboxSpec& /*spec*/, const local::Instance& instance,
                       local::Keeper& keeper, local::Streams& /*streams*/,
                       const std::stop_token& /*stop*/) override {
    const std::string jail = instance.folder + "/jail";
    auto made = make_jail(jail);
    if (!made) return made;
    keeper.start({.argv = command(),
                  .joins = instance.cgroup_join_files,
                  .layers = {jail, instance.supervisor_layer, instance.image->folder.path}});
    return {};
  }
};

}  // namespace

std::unique_ptr<local::Driver> make_driver() { return std::make_unique<FirejailDriver>(); }

}  // namespace mayfly::firejail
