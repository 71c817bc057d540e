#include "backend/fork/requirements.hpp"

#include <fmt/core.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstring>

#include "backend/local/driver.hpp"
#include "base/kernel_files.hpp"
#include "base/text.hpp"
#include "base/time.hpp"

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

// Makes a user namespace in a child, and uses it. Returns 0, or an errno.
int try_user_namespace() {
  // The child sends no SIGCHLD, so the program that uses this library does not notice it.
  const auto child =
      static_cast<pid_t>(syscall(SYS_clone, CLONE_NEWUSER | CLONE_NEWNS, 0, 0, 0, 0));
  if (child < 0) return errno;
  if (child == 0) {
    // Ubuntu's AppArmor gives the namespace, and refuses what is done in it.
    const bool has_mounted = mount("", "/", nullptr, MS_PRIVATE, nullptr) == 0;
    syscall(SYS_exit, has_mounted ? 0 : errno);
  }
  int status = 0;
  if (TEMP_FAILURE_RETRY(waitpid(child, &status, __WCLONE)) < 0) return errno;
  return WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
}

Failure no_user_namespaces() {
  return fail("runtime_missing",
              "the runtime fork needs a user namespace, which this host does not allow",
              how_to_allow_user_namespaces);
}

Expected<void> check_user_namespaces() {
  const bool is_turned_off = trim(read_small_file("/proc/sys/user/max_user_namespaces")) == "0";
  if (is_turned_off || access("/proc/self/ns/user", F_OK) != 0) return no_user_namespaces();

  // Only a trial shows a refusal by a system-call filter, by AppArmor or by a distribution's own
  // setting. It forks the whole process, so it is not repeated for each run that falls back.
  static std::atomic<Deadline> refused_until = Deadline::min();
  if (Clock::now() < refused_until.load()) return no_user_namespaces();
  const int error = try_user_namespace();
  if (error == 0) return {};
  if (!is_refusal(error)) {
    return fail_retryable("start_failed", "cannot make a user namespace: " + errno_text(error),
                          "Check the host's load, and this user's limits.");
  }
  refused_until = Clock::now() + 1min;
  return no_user_namespaces();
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
  if (const auto allowed = check_user_namespaces(); !allowed) return failure(allowed);
  return "built into mayfly";
}

}  // namespace mayfly::forking
