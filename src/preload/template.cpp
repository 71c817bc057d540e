// The loop of a template under `runtime: fork`, which python/_mayfly/template.py calls. It is all
// that a template does once its imports are done, and all that a fork does before it is confined.
//
// A template receives only descriptors, and waits for no process that a guest could reach. Like
// buffer.cpp, this file makes most of its system calls through syscall().

#include <linux/capability.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstddef>
#include <cstring>
#include <span>

#include "base/refuse_call.hpp"
#include "wire/descriptor_message.hpp"
#include "wire/fork_protocol.hpp"

namespace mayfly::preload {
namespace {

namespace position = wire::fork_request;
static_assert(position::max_descriptors <= wire::DescriptorMessage::max_descriptors);

using Request = std::span<const int>;
using Hook = void (*)();

// Ends a fork with a message for its supervisor, unless the step has worked.
void require(bool worked, const char* doing, int report) {
  if (worked) return;
  const char* const cause = std::strerror(errno);
  for (const char* part : {"the fork cannot ", doing, ": ", cause}) {
    syscall(SYS_write, report, part, std::strlen(part));
  }
  _exit(1);
}

bool drop_template_capabilities() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
  std::array<__user_cap_data_struct, 2> sets{};
  if (syscall(SYS_capget, &header, sets.data()) != 0) return false;
  constexpr auto kept = static_cast<std::uint32_t>(~wire::template_capabilities);
  sets[0].effective &= kept;
  sets[0].permitted &= kept;
  // This empties the ambient set too.
  sets[0].inheritable = 0;
  return syscall(SYS_capset, &header, sets.data()) == 0;
}

// Leaves the fork confined, with no descriptor but wire::fork_streams_fd.
void enter_sandbox(Request request) {
  int report = request[position::report];
  require(syscall(SYS_setpgid, 0, 0) == 0, "start a process group", report);
  for (const int join_file : request.subspan(position::first_cgroup)) {
    require(syscall(SYS_write, join_file, "0", 1) == 1, "join its cgroup", report);
  }
  // The fork was born in the first namespace. Entering the mount namespace changes its root too.
  for (std::size_t at = position::first_namespace + 1; at < position::first_cgroup; ++at) {
    require(syscall(SYS_setns, request[at], 0) == 0, "enter a namespace", report);
  }
  require(drop_template_capabilities(), "drop its capabilities", report);
  // The template's own filters are a guest's but for this call. They refuse other architectures.
  require(refuse_call(SYS_setns, EPERM), "load its filter", report);

  require(syscall(SYS_dup3, report, STDERR_FILENO, 0) >= 0, "keep its pipe", report);
  report = STDERR_FILENO;
  require(dup2(request[position::streams], wire::fork_streams_fd) >= 0, "keep its socket", report);
  require(syscall(SYS_close_range, wire::fork_streams_fd + 1, ~0U, 0) == 0, "close files", report);
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, wire::template_socket_fd}) {
    syscall(SYS_close, fd);
  }
  const wire::Number pid = syscall(SYS_getpid);
  syscall(SYS_write, report, &pid, sizeof pid);
  syscall(SYS_close, report);
}

// The kernel gives new descriptors the lowest free numbers, and here those are 0 to 3.
void receive_streams() {
  std::array<char, PATH_MAX> directory{};
  wire::DescriptorMessage message(directory.data(), directory.size() - 1);
  const long size = syscall(SYS_recvmsg, wire::fork_streams_fd, message.get(), 0);
  if (size <= 0 || message.received().size() != wire::fork_streams_fd) _exit(1);
  syscall(SYS_close, wire::fork_streams_fd);
  require(syscall(SYS_chdir, directory.data()) == 0, "enter its folder", STDERR_FILENO);
}

// Forks into the request's PID namespace, and returns true in the fork.
//
// The supervisor must be the fork's parent, and the kernel makes it so for an orphan. So a helper
// forks and exits at once. It shares the template's memory, which is therefore copied only once.
bool fork_into_sandbox(Request request) {
  if (syscall(SYS_setns, request[position::first_namespace], CLONE_NEWPID) != 0) return false;
  volatile bool has_helper_finished = false;
  // The helper must do more than the portable uses of vfork allow.
  // NOLINTBEGIN(clang-analyzer-*,bugprone-unsafe-functions,cert-msc24-c,cert-msc33-c)
  const pid_t helper = vfork();
  if (helper == 0) {
    // Through the template's session, a guest could reach the template's process group.
    syscall(SYS_setsid);
    if (fork() == 0) return true;
    has_helper_finished = true;
    _exit(0);
  }
  // NOLINTEND(clang-analyzer-*,bugprone-unsafe-functions,cert-msc24-c,cert-msc33-c)
  if (helper < 0) return false;
  // A helper that was killed may have left a lock of the C library taken. The host starts anew.
  if (!has_helper_finished) _exit(1);
  while (syscall(SYS_wait4, helper, nullptr, 0, nullptr) < 0 && errno == EINTR) {
    // The sandbox goes on only once the helper is gone.
  }
  return false;
}

}  // namespace
}  // namespace mayfly::preload

/// Forks for each request, and returns only in a fork that is confined and has its streams. The
/// hooks are those that Python wants called around a fork. The template exits with its host.
extern "C" [[gnu::visibility("default")]] void mayfly_fork_for_each_sandbox(
    mayfly::preload::Hook before_fork, mayfly::preload::Hook in_template,
    mayfly::preload::Hook in_fork) {
  using namespace mayfly;
  while (true) {
    char ignored = 0;
    wire::DescriptorMessage message(&ignored, 1);
    const long size = syscall(SYS_recvmsg, wire::template_socket_fd, message.get(), 0);
    if (size < 0 && errno == EINTR) continue;
    if (size <= 0) _exit(0);
    const preload::Request request = message.received();
    if (request.size() < wire::fork_request::first_cgroup) _exit(1);

    before_fork();
    if (preload::fork_into_sandbox(request)) {
      preload::enter_sandbox(request);
      preload::receive_streams();
      in_fork();
      return;
    }
    for (const int fd : request) syscall(SYS_close, fd);
    in_template();
  }
}
