#pragma once

#include <sys/socket.h>

#include <array>
#include <cstring>
#include <span>

namespace mayfly::wire {

/// Bytes for sendmsg or recvmsg on a Unix socket, together with up to twelve descriptors.
class DescriptorMessage {
 public:
  static constexpr std::size_t max_descriptors = 12;

  /// The bytes are not copied.
  DescriptorMessage(void* bytes, std::size_t size) : bytes_{bytes, size} {
    message_.msg_iov = &bytes_;
    message_.msg_iovlen = 1;
    message_.msg_control = control_.data();
    message_.msg_controllen = control_.size();
  }
  DescriptorMessage(const DescriptorMessage&) = delete;
  DescriptorMessage& operator=(const DescriptorMessage&) = delete;

  /// Call this once before sendmsg.
  void attach(std::span<const int> descriptors) {
    cmsghdr* header = CMSG_FIRSTHDR(&message_);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    header->cmsg_len = CMSG_LEN(descriptors.size_bytes());
    std::memcpy(CMSG_DATA(header), descriptors.data(), descriptors.size_bytes());
    message_.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
  }

  /// The descriptors that recvmsg has opened. The caller must close them.
  [[nodiscard]] std::span<const int> received() {
    const cmsghdr* header = CMSG_FIRSTHDR(&message_);
    if (header == nullptr || header->cmsg_type != SCM_RIGHTS) return {};
    const std::size_t count = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);
    return {reinterpret_cast<const int*>(CMSG_DATA(header)), count};
  }

  [[nodiscard]] msghdr* get() { return &message_; }

 private:
  alignas(cmsghdr) std::array<char, CMSG_SPACE(max_descriptors * sizeof(int))> control_{};
  iovec bytes_;
  msghdr message_{};
};

}  // namespace mayfly::wire
