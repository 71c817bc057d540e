#include "backend/firejail/firejail_driver.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace mayfly::firejail {
namespace {

constexpr const char* config_file = "/etc/firejail/firejail.config";

bool allows_chroot() {
  const std::string config = read_file(config_file, {mib}).value_or("");
  bool allowed = false;
  for (const std::string_view line : split(config, '\n')) {
    if (trim(line).starts_with("chroot ")) allowed = trim(trim(line).substr(6)) == "yes";
  }
  return allowed;
}

class FirejailDriver : public local::Driver {
 public:
  Expected<std::string> check(const PolicySpec& policy, const std::stop_token& /*stop*/) override {
    if (!policy.capabilities.empty()) return local::unsupported(policy, "capabilities");
    // For a user whom it does not allow, firejail would run the program with no jail at all.
    auto path = local::need_root("the runtime firejail").and_then([] {
      return local::need_program("firejail", "firejail", "firejail");
    });
    if (!path || allows_chroot()) return path;
    return fail("runtime_missing", "firejail is not allowed to change the root on this host",
                fmt::format("Ask the host's admin to put `chroot yes` in {}, or use bubblewrap.",
                            config_file));
  }

  void prepare(local::Plan& plan, wire::Leftovers& /*leftovers*/) const override {
    plan.confinement.work = wire::Confinement::root;
    // firejail, its PID 1, and the supervisor's parent.
    local::add_tasks(plan, 3);
  }

  Expected<void> start(const local::Plan& plan, local::Keeper& keeper, local::Streams& /*streams*/,
                       const std::stop_token& /*stop*/) override {
    // firejail wants these and writes to them, the host's resolv.conf too. So the image is not the
    // jail, but a folder in it.
    const std::string jail = plan.folder + "/jail";
    for (const char* folder :
         {"", "/dev", "/etc", "/proc", "/run", "/sys", "/tmp", "/var", "/var/tmp"}) {
      if (mkdir((jail + folder).c_str(), 0755) != 0) return unwritable(jail + folder);
    }
    // Without the variable, it takes any PID namespace for a jail of its own and makes none.
    wire::Texts argv{"/usr/bin/env", "container=lxc", find_program("firejail"), "--quiet",
                     "--noprofile",  "--net=none",    "--ipc-namespace",        "--chroot=root"};
    for (const std::string& word : local::supervisor_command()) argv.push_back(word);
    keeper.start({argv, plan.joins, {jail, plan.layer, plan.image->folder.path}});
    return {};
  }
};

}  // namespace

std::unique_ptr<local::Driver> make_driver() { return std::make_unique<FirejailDriver>(); }

}  // namespace mayfly::firejail
