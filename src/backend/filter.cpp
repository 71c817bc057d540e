#include "backend/filter.hpp"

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
    "linkat "
    "symlink symlinkat readlink readlinkat rename renameat renameat2 unlink unlinkat truncate "
    "ftruncate fallocate fadvise64 readahead fsync fdatasync sync_file_range sync syncfs umask "
    "chmod "
    "fchmod fchmodat fchmodat2 chown fchown lchown fchownat utime utimes futimesat utimensat "
    "getxattr "
    "lgetxattr fgetxattr setxattr lsetxattr fsetxattr listxattr llistxattr flistxattr removexattr "
    "lremovexattr fremovexattr inotify_init inotify_init1 inotify_add_watch inotify_rm_watch",
    // Memory.
    "brk mmap munmap mremap mprotect madvise msync mincore mlock mlock2 munlock mlockall "
    "munlockall "
    "membarrier pkey_alloc pkey_free pkey_mprotect",
    // Processes and threads.
    "fork vfork execve execveat exit exit_group wait4 waitid getpid getppid gettid getpgid getpgrp "
    "setpgid getsid setsid pidfd_open pidfd_send_signal prctl arch_prctl set_tid_address "
    "set_robust_list get_robust_list rseq futex futex_waitv getrlimit setrlimit "
    "getrusage "
    "times ptrace process_vm_readv process_vm_writev",
    // Scheduling.
    "sched_yield sched_getaffinity sched_setaffinity sched_getparam sched_setparam "
    "sched_getscheduler "
    "sched_setscheduler sched_getattr sched_setattr sched_get_priority_min sched_get_priority_max "
    "sched_rr_get_interval getpriority setpriority ioprio_get ioprio_set getcpu",
    // Users, and giving up more.
    "getuid geteuid getresuid getgid getegid getresgid getgroups setuid setreuid setresuid "
    "setfsuid "
    "setgid setregid setresgid setfsgid setgroups capget capset seccomp landlock_create_ruleset "
    "landlock_add_rule landlock_restrict_self",
    // Signals, time and waiting.
    "kill tkill tgkill rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend "
    "rt_sigtimedwait rt_sigqueueinfo rt_tgsigqueueinfo sigaltstack signalfd signalfd4 pause "
    "restart_syscall time gettimeofday clock_gettime clock_getres nanosleep clock_nanosleep alarm "
    "getitimer setitimer timer_create timer_settime timer_gettime timer_getoverrun timer_delete "
    "timerfd_create timerfd_settime timerfd_gettime select pselect6 poll ppoll epoll_create "
    "epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2",
    // Sockets, and messages between the guest's processes.
    "bind listen accept accept4 connect shutdown getsockname getpeername getsockopt "
    "setsockopt sendto recvfrom sendmsg recvmsg sendmmsg recvmmsg shmget shmat shmdt shmctl semget "
    "semop semtimedop semctl msgget msgsnd msgrcv msgctl mq_open mq_unlink mq_timedsend "
    "mq_timedreceive mq_notify mq_getsetattr",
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

// Linux has no process id of more bits.
constexpr unsigned pid_bits = 22;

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
      if (const int number = seccomp_syscall_resolve_name(std::string(name).c_str()); number >= 0)
        numbers.insert(number);
    }
  }
  return numbers;
}

bool add_rules(scmp_filter_ctx filter, const std::set<int>& allowed) {
  bool added = true;
  const auto allow_if = [&](int call, scmp_arg_cmp condition) {
    if (!allowed.contains(call))
      added = added && seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, call, 1, &condition) == 0;
  };
  for (const int call : allowed)
    added = added && seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 0) == 0;
  allow_if(SCMP_SYS(clone), {0, SCMP_CMP_MASKED_EQ, new_namespaces, 0});
  // Not AF_VSOCK above all, which no network namespace holds in.
  for (const scmp_datum_t family : {AF_UNIX, AF_INET, AF_INET6, AF_NETLINK, AF_PACKET})
    allow_if(SCMP_SYS(socket), {0, SCMP_CMP_EQ, family, 0});
  allow_if(SCMP_SYS(socketpair), {0, SCMP_CMP_EQ, AF_UNIX, 0});
  // The guest has the supervisor's user, and may set the limits of any process but that one, PID 1.
  // The kernel ignores the id's upper half, so "not 1" is spelt as 0, or some higher bit set.
  allow_if(SCMP_SYS(prlimit64), {0, SCMP_CMP_EQ, 0, 0});
  for (unsigned bit = 1; bit < pid_bits; ++bit) {
    const scmp_datum_t mask = scmp_datum_t{1} << bit;
    allow_if(SCMP_SYS(prlimit64), {0, SCMP_CMP_MASKED_EQ, mask, mask});
  }
  for (const scmp_datum_t persona : {scmp_datum_t{PER_LINUX}, scmp_datum_t{0xffffffff}})
    allow_if(SCMP_SYS(personality), {0, SCMP_CMP_EQ, persona, 0});
  // A C library falls back from a newer call only on ENOSYS. clone3's flags cannot be inspected.
  for (int call = SCMP_SYS(clone3); call < SCMP_SYS(clone3) + 100; ++call) {
    if (!allowed.contains(call)) seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), call, 0);
  }
  return added;
}

}  // namespace

Expected<std::string> compile_filter(const std::vector<std::string>& capabilities) {
  const std::unique_ptr<void, void (*)(scmp_filter_ctx)> filter(seccomp_init(SCMP_ACT_ERRNO(EPERM)),
                                                                seccomp_release);
  const Fd program(memfd_create("filter", MFD_CLOEXEC));
  constexpr std::uint32_t as_a_tree = 2;
  if (!filter || seccomp_attr_set(filter.get(), SCMP_FLTATR_CTL_OPTIMIZE, as_a_tree) != 0 ||
      seccomp_attr_set(filter.get(), SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS)) != 0 ||
      !add_rules(filter.get(), allowed_numbers(capabilities)) ||
      seccomp_export_bpf(filter.get(), program.get()) != 0 ||
      lseek(program.get(), 0, SEEK_SET) != 0) {
    return fail("engine_unsupported", "libseccomp cannot build the system-call filter",
                "Use libseccomp 2.5 or later.");
  }
  return read_to_end(program.get(), "the system-call filter", {mib});
}

}  // namespace mayfly
