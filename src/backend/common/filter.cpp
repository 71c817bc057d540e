#include "backend/common/filter.hpp"

#include <sched.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/socket.h>

#include <array>
#include <map>
#include <memory>
#include <set>

#include "base/fail.hpp"
#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace mayfly {
namespace {

// A name that this architecture or libseccomp lacks is skipped.
constexpr std::array allowed_calls{
    // Descriptors.
    "read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2 lseek close "
    "close_range dup dup2 dup3 fcntl ioctl flock pipe pipe2 sendfile splice tee copy_file_range "
    "memfd_create eventfd eventfd2 io_setup io_submit io_getevents io_pgetevents io_cancel "
    "io_destroy",
    // Files and folders.
    "open openat openat2 creat stat lstat fstat newfstatat statx statfs fstatfs access faccessat "
    "faccessat2 getdents getdents64 getcwd chdir fchdir mkdir mkdirat rmdir mknod mknodat link "
    "linkat symlink symlinkat readlink readlinkat rename renameat renameat2 unlink unlinkat "
    "truncate ftruncate fallocate fadvise64 readahead fsync fdatasync sync_file_range sync syncfs "
    "umask chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat utime utimes futimesat "
    "utimensat getxattr lgetxattr fgetxattr setxattr lsetxattr fsetxattr listxattr llistxattr "
    "flistxattr removexattr lremovexattr fremovexattr inotify_init inotify_init1 "
    "inotify_add_watch inotify_rm_watch",
    // Memory.
    "brk mmap munmap mremap mprotect madvise msync mincore mlock mlock2 munlock mlockall "
    "munlockall membarrier pkey_alloc pkey_free pkey_mprotect",
    // Processes and threads.
    "fork vfork execve execveat exit exit_group wait4 waitid getpid getppid gettid getpgid "
    "getpgrp setpgid getsid setsid pidfd_open pidfd_send_signal prctl arch_prctl set_tid_address "
    "set_robust_list get_robust_list rseq futex futex_waitv getrlimit setrlimit getrusage times "
    "ptrace process_vm_readv process_vm_writev",
    // Scheduling.
    "sched_yield sched_getaffinity sched_setaffinity sched_getparam sched_setparam "
    "sched_getscheduler sched_setscheduler sched_getattr sched_setattr sched_get_priority_min "
    "sched_get_priority_max sched_rr_get_interval getpriority setpriority ioprio_get ioprio_set "
    "getcpu",
    // Users, and calls that give up further rights.
    "getuid geteuid getresuid getgid getegid getresgid getgroups setuid setreuid setresuid "
    "setfsuid setgid setregid setresgid setfsgid setgroups capget capset seccomp "
    "landlock_create_ruleset landlock_add_rule landlock_restrict_self",
    // Signals, time and waiting.
    "kill tkill tgkill rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend "
    "rt_sigtimedwait rt_sigqueueinfo rt_tgsigqueueinfo sigaltstack signalfd signalfd4 pause "
    "restart_syscall time gettimeofday clock_gettime clock_getres nanosleep clock_nanosleep alarm "
    "getitimer setitimer timer_create timer_settime timer_gettime timer_getoverrun timer_delete "
    "timerfd_create timerfd_settime timerfd_gettime select pselect6 poll ppoll epoll_create "
    "epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2",
    // Sockets, and messages between the guest's processes.
    "bind listen accept accept4 connect shutdown getsockname getpeername getsockopt setsockopt "
    "sendto recvfrom sendmsg recvmsg sendmmsg recvmmsg shmget shmat shmdt shmctl semget semop "
    "semtimedop semctl msgget msgsnd msgrcv msgctl mq_open mq_unlink mq_timedsend mq_timedreceive "
    "mq_notify mq_getsetattr",
    // Facts about the system.
    "uname sysinfo getrandom"};

const std::map<std::string, std::string_view> calls_of_capability{
    {"BPF", "bpf"},
    {"DAC_READ_SEARCH", "name_to_handle_at open_by_handle_at"},
    {"PERFMON", "perf_event_open"},
    {"SYS_ADMIN",
     "clone clone3 unshare setns mount umount2 mount_setattr fsopen fsconfig fsmount fspick "
     "move_mount open_tree sethostname setdomainname bpf perf_event_open fanotify_init "
     "fanotify_mark quotactl"},
    {"SYS_BOOT", "reboot"},
    {"SYS_CHROOT", "chroot"},
    {"SYS_MODULE", "init_module finit_module delete_module"},
    {"SYS_NICE", "get_mempolicy set_mempolicy mbind"},
    {"SYS_PACCT", "acct"},
    {"SYS_PTRACE", "kcmp pidfd_getfd process_madvise"},
    {"SYS_RAWIO", "iopl ioperm"},
    {"SYS_TIME", "settimeofday clock_settime adjtimex clock_adjtime"},
    {"SYS_TTY_CONFIG", "vhangup"},
    {"SYSLOG", "syslog"}};

// No process id on Linux has more bits than this.
constexpr unsigned pid_bits = 22;
// With this argument, personality() only returns the current value.
constexpr scmp_datum_t query_personality = 0xffffffff;
// This many call numbers, from clone3 on, cover today's newer calls and years of future ones.
constexpr int newer_call_count = 100;

constexpr std::uint64_t new_namespaces = CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS |
                                         CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET;

std::set<int> allowed_numbers(const std::vector<std::string>& capabilities) {
  std::vector<std::string_view> groups(allowed_calls.begin(), allowed_calls.end());
  for (const std::string& name : capabilities) {
    if (calls_of_capability.contains(name)) groups.push_back(calls_of_capability.at(name));
  }
  std::set<int> numbers;
  for (const std::string_view group : groups) {
    for (const std::string_view name : split(group, ' ')) {
      const int number = seccomp_syscall_resolve_name(std::string(name).c_str());
      if (number >= 0) numbers.insert(number);
    }
  }
  return numbers;
}

struct ConditionalRule {
  int call;
  scmp_arg_cmp condition;
};

// Lists the calls that are allowed only with certain values of their first argument.
std::vector<ConditionalRule> conditional_rules() {
  std::vector<ConditionalRule> rules;
  rules.push_back({SCMP_SYS(clone), {0, SCMP_CMP_MASKED_EQ, new_namespaces, 0}});
  // AF_VSOCK above all must stay out of this list, because no network namespace contains it.
  for (const scmp_datum_t family : {AF_UNIX, AF_INET, AF_INET6, AF_NETLINK, AF_PACKET}) {
    rules.push_back({SCMP_SYS(socket), {0, SCMP_CMP_EQ, family, 0}});
  }
  rules.push_back({SCMP_SYS(socketpair), {0, SCMP_CMP_EQ, AF_UNIX, 0}});
  // The guest has the supervisor's user, and may set the limits of any process but that one, PID 1.
  // The kernel ignores the id's upper half, so "not 1" is written as "0, or a higher bit is set".
  rules.push_back({SCMP_SYS(prlimit64), {0, SCMP_CMP_EQ, 0, 0}});
  for (unsigned bit = 1; bit < pid_bits; ++bit) {
    const scmp_datum_t mask = scmp_datum_t{1} << bit;
    rules.push_back({SCMP_SYS(prlimit64), {0, SCMP_CMP_MASKED_EQ, mask, mask}});
  }
  for (const scmp_datum_t persona : {scmp_datum_t{PER_LINUX}, query_personality}) {
    rules.push_back({SCMP_SYS(personality), {0, SCMP_CMP_EQ, persona, 0}});
  }
  return rules;
}

bool add_rules(scmp_filter_ctx filter, const std::set<int>& allowed) {
  for (const int call : allowed) {
    if (seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 0) != 0) return false;
  }
  for (const auto& [call, condition] : conditional_rules()) {
    if (allowed.contains(call)) continue;
    if (seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, call, 1, &condition) != 0) return false;
  }
  // A C library falls back from a newer call to an older one only on ENOSYS. clone3 is among the
  // refused calls because a filter cannot inspect its flags.
  for (int call = SCMP_SYS(clone3); call < SCMP_SYS(clone3) + newer_call_count; ++call) {
    if (!allowed.contains(call)) seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), call, 0);
  }
  return true;
}

bool set_attributes(scmp_filter_ctx filter) {
  constexpr std::uint32_t as_binary_tree = 2;
  return seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, as_binary_tree) == 0 &&
         seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS)) == 0;
}

Failure cannot_build() {
  return fail("engine_unsupported", "libseccomp cannot build the system-call filter",
              "Use libseccomp 2.5 or later.");
}

// `add_own_rules` takes the new filter, and returns whether it could add its rules.
template <class AddRules>
Expected<std::string> compile_filter(std::uint32_t default_action, AddRules add_own_rules) {
  using Filter = std::unique_ptr<void, decltype(&seccomp_release)>;
  const Filter filter(seccomp_init(default_action), seccomp_release);
  if (!filter) return cannot_build();
  if (!set_attributes(filter.get())) return cannot_build();
  if (!add_own_rules(filter.get())) return cannot_build();

  // libseccomp 2.5 exports a program only to a descriptor.
  const Fd program(memfd_create("filter", MFD_CLOEXEC));
  if (seccomp_export_bpf(filter.get(), program.get()) != 0) return cannot_build();
  if (lseek(program.get(), 0, SEEK_SET) != 0) return cannot_build();
  return read_to_end(program.get(), "the system-call filter", {mib});
}

Expected<std::string> compile_allowlist(const std::set<int>& allowed) {
  return compile_filter(SCMP_ACT_ERRNO(EPERM),
                        [&](scmp_filter_ctx filter) { return add_rules(filter, allowed); });
}

// Of clone, it refuses only the uses that make a namespace.
Expected<std::string> compile_denylist(const std::set<int>& denied) {
  return compile_filter(SCMP_ACT_ALLOW, [&](scmp_filter_ctx filter) {
    constexpr std::uint32_t refuse = SCMP_ACT_ERRNO(EPERM);
    for (const int call : denied) {
      if (call != SCMP_SYS(clone) && seccomp_rule_add(filter, refuse, call, 0) != 0) return false;
    }
    for (scmp_datum_t flag = 1; flag <= new_namespaces; flag <<= 1U) {
      if ((flag & new_namespaces) == 0) continue;
      const scmp_arg_cmp has_flag{0, SCMP_CMP_MASKED_EQ, flag, flag};
      if (seccomp_rule_add_array(filter, refuse, SCMP_SYS(clone), 1, &has_flag) != 0) return false;
    }
    return true;
  });
}

}  // namespace

Expected<LayeredFilters> compile_layered_filters(const std::vector<std::string>& capabilities) {
  std::set<int> sandbox_making{SCMP_SYS(clone),      SCMP_SYS(unshare), SCMP_SYS(setns),
                               SCMP_SYS(mount),      SCMP_SYS(umount2), SCMP_SYS(pivot_root),
                               SCMP_SYS(sethostname)};
  std::set<int> allowed = allowed_numbers(capabilities);
  allowed.insert(sandbox_making.begin(), sandbox_making.end());
  auto starter = compile_allowlist(allowed);
  auto supervisor = compile_denylist(sandbox_making);
  sandbox_making.erase(SCMP_SYS(setns));
  auto python_template = compile_denylist(sandbox_making);
  if (!starter || !supervisor || !python_template) return cannot_build();
  return LayeredFilters{std::move(*starter), std::move(*supervisor), std::move(*python_template)};
}

Expected<std::string> FilterCache::filter_for(const SandboxSpec& spec) {
  if (spec.runtime.traits.has_own_kernel()) return "";
  const std::lock_guard lock(mutex_);
  const auto known = programs_.find(spec.user.capabilities);
  if (known != programs_.end()) return known->second;
  auto program = compile_allowlist(allowed_numbers(spec.user.capabilities));
  if (program) programs_[spec.user.capabilities] = *program;
  return program;
}

}  // namespace mayfly
