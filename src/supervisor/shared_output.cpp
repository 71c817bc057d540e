#include "supervisor/shared_output.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <vector>

#include "wire/descriptor_message.hpp"

namespace mayfly::supervisor {
namespace {

using wire::OutputBuffer;

// Reading past the end of a mapped file would kill the supervisor.
bool keeps_room_for_buffer(const Fd& file) {
  const int seals = fcntl(file.get(), F_GET_SEALS);
  if (seals < 0 || (static_cast<unsigned>(seals) & F_SEAL_SHRINK) == 0) return false;
  struct stat status {};
  return fstat(file.get(), &status) == 0 && status.st_size == sizeof(OutputBuffer);
}

}  // namespace

std::optional<SharedOutput> SharedOutput::receive(const Fd& socket) {
  std::uint64_t pipe_inode = 0;
  wire::DescriptorMessage message(&pipe_inode, sizeof pipe_inode);
  if (recvmsg(socket.get(), message.get(), MSG_CMSG_CLOEXEC) < 0) return std::nullopt;
  std::vector<Fd> files;
  for (const int number : message.received()) files.emplace_back(number);
  if (files.size() != 1 || !keeps_room_for_buffer(files.front())) return std::nullopt;
  void* memory = mmap(nullptr, sizeof(OutputBuffer), PROT_READ | PROT_WRITE, MAP_SHARED,
                      files.front().get(), 0);
  if (memory == MAP_FAILED) return std::nullopt;
  return SharedOutput(static_cast<OutputBuffer*>(memory), pipe_inode);
}

void SharedOutput::Unmap::operator()(OutputBuffer* buffer) const {
  buffer->has_reader = false;
  munmap(buffer, sizeof(OutputBuffer));
}

std::size_t SharedOutput::unread_size() const {
  return std::min(buffer_->written - taken_, OutputBuffer::capacity);
}

std::string_view SharedOutput::peek(std::size_t size) const {
  const std::size_t start = taken_ % OutputBuffer::capacity;
  return {&buffer_->bytes[start], std::min<std::size_t>(size, OutputBuffer::capacity - start)};
}

void SharedOutput::consume(std::size_t size) {
  taken_ += size;
  buffer_->taken = taken_;
}

}  // namespace mayfly::supervisor
