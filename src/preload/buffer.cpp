// This file makes its system calls through syscall(), because an image's C library may be too old
// to have a function for each of them.

#include "preload/buffer.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <ctime>

#include "wire/descriptor_message.hpp"
#include "wire/output_buffer.hpp"

namespace mayfly::preload {
namespace {

using wire::OutputBuffer;

// Together these give the supervisor 4 ms to empty the pipe.
constexpr int max_pauses = 20;
constexpr timespec pause_length{.tv_sec = 0, .tv_nsec = 200'000};

OutputBuffer* buffer = nullptr;
std::uint64_t pipe_inode = 0;  // The buffer was offered for this pipe.
std::atomic<std::uint64_t> given_up_inode;

// Gives 0 if stdout is no pipe.
std::uint64_t inode_of_stdout() {
  struct stat status {};
  if (syscall(SYS_fstat, STDOUT_FILENO, &status) != 0 || !S_ISFIFO(status.st_mode)) return 0;
  return status.st_ino;
}

bool send_offer(int memory_file) {
  const long socket = syscall(SYS_socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (socket < 0) return false;
  sockaddr_un address{AF_UNIX, {}};
  std::memcpy(address.sun_path, wire::output_socket_name.data(), wire::output_socket_name.size());
  wire::DescriptorMessage message(&pipe_inode, sizeof pipe_inode);
  message.attach({&memory_file, 1});
  message.get()->msg_name = &address;
  message.get()->msg_namelen = offsetof(sockaddr_un, sun_path) + wire::output_socket_name.size();
  const bool is_sent = syscall(SYS_sendmsg, socket, message.get(), MSG_NOSIGNAL) > 0;
  syscall(SYS_close, socket);
  return is_sent;
}

OutputBuffer* map_and_offer(int memory_file) {
  if (syscall(SYS_ftruncate, memory_file, sizeof(OutputBuffer)) != 0) return nullptr;
  if (syscall(SYS_fcntl, memory_file, F_ADD_SEALS, F_SEAL_SHRINK) != 0) return nullptr;
  if (!send_offer(memory_file)) return nullptr;
  void* memory =
      mmap(nullptr, sizeof(OutputBuffer), PROT_READ | PROT_WRITE, MAP_SHARED, memory_file, 0);
  return memory == MAP_FAILED ? nullptr : static_cast<OutputBuffer*>(memory);
}

void replace_buffer(std::uint64_t inode) {
  if (buffer != nullptr) munmap(buffer, sizeof(OutputBuffer));
  buffer = nullptr;
  pipe_inode = inode;
  const long memory_file = syscall(SYS_memfd_create, "stdout", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (memory_file < 0) return;
  buffer = map_and_offer(static_cast<int>(memory_file));
  syscall(SYS_close, memory_file);
}

}  // namespace

void give_up_this_pipe() { given_up_inode = inode_of_stdout(); }

bool open_buffer() {
  const std::uint64_t inode = inode_of_stdout();
  if (inode == 0 || inode == given_up_inode) return false;
  if (inode != pipe_inode) replace_buffer(inode);
  if (buffer == nullptr) return false;
  for (int pauses = 0; pauses < max_pauses; ++pauses) {
    if (buffer->has_reader && is_stdout_empty()) return true;
    syscall(SYS_nanosleep, &pause_length, nullptr);
  }
  return false;
}

bool is_stdout_empty() {
  int unread = 0;
  return syscall(SYS_ioctl, STDOUT_FILENO, FIONREAD, &unread) == 0 && unread == 0;
}

bool add_to_buffer(const char* bytes, std::size_t size) {
  if (!buffer->has_reader) return false;
  const std::uint64_t written = buffer->written.load(std::memory_order_relaxed);
  if (written - buffer->taken + size > OutputBuffer::capacity) return false;
  const std::size_t start = written % OutputBuffer::capacity;
  const std::size_t before_wrap = std::min<std::size_t>(size, OutputBuffer::capacity - start);
  std::memcpy(buffer->bytes.data() + start, bytes, before_wrap);
  std::memcpy(buffer->bytes.data(), bytes + before_wrap, size - before_wrap);
  buffer->written.store(written + size, std::memory_order_release);
  return true;
}

}  // namespace mayfly::preload
