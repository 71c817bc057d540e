#include "supervisor/ipc.hpp"

#include <dirent.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include <cerrno>
#include <string_view>

#include "base/refuse_call.hpp"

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
  is_done = refuse_call(SYS_mq_open, ENOSYS);
  return is_done ? 0 : errno;
}

}  // namespace mayfly::supervisor
