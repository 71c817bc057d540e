#include "supervisor/ipc.hpp"

#include <dirent.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/msg.h>
#include <sys/prctl.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <string_view>

namespace mayfly::supervisor {
namespace {

constexpr const char* queues_folder = "/dev/mqueue";
// No header of the kernel's has this type number of the queues' filesystem.
constexpr long queues_filesystem = 0x19800202;

// A kernel that refuses one of these calls has no such objects.
bool has_system_v_objects() {
  shm_info segments{};
  shmctl(0, SHM_INFO, reinterpret_cast<shmid_ds*>(&segments));
  seminfo semaphores{};
  semctl(0, 0, SEM_INFO, &semaphores);
  msginfo queues{};
  msgctl(0, MSG_INFO, reinterpret_cast<msqid_ds*>(&queues));
  return segments.used_ids > 0 || semaphores.semusz > 0 || queues.msgpool > 0;
}

bool has_posix_queues() {
  DIR* folder = opendir(queues_folder);
  if (folder == nullptr) return false;
  bool has_any = false;
  while (const dirent* entry = readdir(folder)) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") has_any = true;
  }
  closedir(folder);
  return has_any;
}

}  // namespace

bool has_ipc_objects() { return has_system_v_objects() || has_posix_queues(); }

bool sees_message_queues() {
  struct statfs system {};
  return statfs(queues_folder, &system) == 0 && system.f_type == queues_filesystem;
}

int forbid_unseen_message_queues() {
  static bool is_done = sees_message_queues();
  if (is_done) return 0;
  std::array<sock_filter, 4> instructions{{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mq_open, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog filter{instructions.size(), instructions.data()};
  is_done = prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter, 0, 0) == 0;
  return is_done ? 0 : errno;
}

}  // namespace mayfly::supervisor
