#pragma once

#include <span>
#include <vector>

#include "base/fd.hpp"
#include "wire/descriptor_message.hpp"

namespace mayfly::supervisor {

/// Sends the descriptors with as many of the bytes as the socket takes. Returns what sendmsg does.
[[nodiscard]] inline ssize_t send_descriptors(const Fd& socket, std::span<char> bytes,
                                              std::span<const Fd> descriptors) {
  std::vector<int> numbers;
  for (const Fd& fd : descriptors) numbers.push_back(fd.get());
  wire::DescriptorMessage message(bytes.data(), bytes.size());
  message.attach(numbers);
  return sendmsg(socket.get(), message.get(), MSG_NOSIGNAL);
}

}  // namespace mayfly::supervisor
