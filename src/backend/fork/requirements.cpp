#include "backend/fork/requirements.hpp"

#include <fmt/core.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "backend/local/driver.hpp"
#include "base/kernel_files.hpp"
#include "base/text.hpp"

namespace mayfly::forking {
namespace {

constexpr const char* runtime_name = "fork";
// This is the first kernel that mounts an overlay in a user namespace.
constexpr const char* oldest_kernel = "5.11";
// Every other capability works only in the host's user namespace, or would reach a template.
constexpr std::string_view possible_capabilities =
    "CHOWN DAC_OVERRIDE FOWNER FSETID IPC_OWNER KILL NET_ADMIN NET_BIND_SERVICE NET_BROADCAST "
    "NET_RAW SETFCAP SETGID SETPCAP SETUID";

Expected<void> check_policy(const PolicySpec& policy) {
  if (geteuid() != 0 && (!policy.filesystem.read_only || !policy.capabilities.empty())) {
    return local::unsupported(runtime_name,
                              "a writable root or capabilities unless mayfly is root");
  }
  for (const std::string& name : policy.capabilities) {
    if (is_one_of(name, possible_capabilities)) continue;
    return local::unsupported(runtime_name, "the capability " + name);
  }
  return {};
}

bool is_refusal(int error) { return error == EPERM || error == EACCES; }

// Only a trial shows a refusal by a system-call filter, by AppArmor or by a distribution's own
// setting. Any other failure of the trial may be temporary, and so is no reason to fall back.
bool refuses_trial_namespace() {
  // The child sends no SIGCHLD, so the program that uses this library does not notice it.
  const auto child =
      static_cast<pid_t>(syscall(SYS_clone, CLONE_NEWUSER | CLONE_NEWNS, 0, 0, 0, 0));
  if (child < 0) return is_refusal(errno);
  if (child == 0) {
    // Ubuntu's AppArmor gives the namespace, and refuses what is done in it.
    const bool has_mounted = mount("", "/", nullptr, MS_PRIVATE, nullptr) == 0;
    syscall(SYS_exit, !has_mounted && is_refusal(errno) ? 1 : 0);
  }
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, __WCLONE));
  return WIFEXITED(status) && WEXITSTATUS(status) == 1;
}

bool allows_user_namespaces() {
  if (access("/proc/self/ns/user", F_OK) != 0) return false;
  if (trim(read_small_file("/proc/sys/user/max_user_namespaces")) == "0") return false;
  return !refuses_trial_namespace();
}

}  // namespace

bool is_kernel_new_enough(std::string_view release) {
  return strverscmp(std::string(release).c_str(), oldest_kernel) >= 0;
}

Expected<std::string> check_requirements(const PolicySpec& policy) {
  const auto is_possible = check_policy(policy);
  if (!is_possible) return failure(is_possible);
  utsname system{};
  uname(&system);
  if (!is_kernel_new_enough(system.release)) {
    return fail("runtime_missing",
                fmt::format("the runtime fork needs Linux {} or later, and this host has {}",
                            oldest_kernel, printable(system.release)),
                "Use a newer kernel, or list another runtime in the policy.");
  }
  if (!allows_user_namespaces()) {
    return fail("runtime_missing",
                "the runtime fork needs a user namespace, which this host does not allow",
                how_to_allow_user_namespaces);
  }
  return "built into mayfly";
}

}  // namespace mayfly::forking
