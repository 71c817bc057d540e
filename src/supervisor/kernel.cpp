#include "supervisor/kernel.hpp"

#include <sys/socket.h>

#include <cerrno>
#include <csignal>
#include <cstring>

namespace mayfly::supervisor {

void Kernel::adopt(pid_t pid, Fd socket) {
  pid_ = pid;
  socket_ = std::move(socket);
}

void Kernel::run(std::string_view cell, const std::string& code, const std::array<Fd, 4>& pipes) {
  busy_ = true;
  unsent_.clear();
  wire::put(unsent_, wire::Number{std::ssize(cell) + std::ssize(code)});
  unsent_.append(cell).append(code);

  // The pipes travel with the first bytes, as ancillary data.
  const std::array numbers{pipes[0].get(), pipes[1].get(), pipes[2].get(), pipes[3].get()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof numbers)> control{};
  iovec bytes{unsent_.data(), unsent_.size()};
  msghdr message{};
  message.msg_iov = &bytes;
  message.msg_iovlen = 1;
  message.msg_control = control.data();
  message.msg_controllen = control.size();
  cmsghdr* header = CMSG_FIRSTHDR(&message);
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  header->cmsg_len = CMSG_LEN(sizeof numbers);
  std::memcpy(CMSG_DATA(header), numbers.data(), sizeof numbers);
  const ssize_t count = sendmsg(socket_.get(), &message, MSG_NOSIGNAL);
  // A kernel that cannot be given a cell is useless, and its end also ends the cell.
  if (count <= 0) kill(pid_, SIGKILL);
  sent_ = count > 0 ? static_cast<std::size_t>(count) : unsent_.size();
}

pollfd Kernel::watch() const {
  if (!busy_) return {-1, 0, 0};
  const short events = sent_ < unsent_.size() ? POLLOUT : POLLIN;
  return {socket_.get(), events, 0};
}

std::optional<wire::Exit> Kernel::serve() {
  if (sent_ == unsent_.size()) return read_exit();
  send_more();
  return std::nullopt;
}

// When the socket fails, the kernel is dying or has become another program. The cell then ends
// when that process does.
void Kernel::send_more() {
  const ssize_t count = send(socket_.get(), &unsent_[sent_], unsent_.size() - sent_, MSG_NOSIGNAL);
  if (count > 0) {
    sent_ += static_cast<std::size_t>(count);
  } else if (errno != EAGAIN) {
    socket_.reset();
  }
}

std::optional<wire::Exit> Kernel::read_exit() {
  std::array<char, 128> reply{};
  const ssize_t count = read(socket_.get(), reply.data(), reply.size());
  if (count < 0 && errno == EAGAIN) return std::nullopt;
  if (count <= 0) {
    socket_.reset();
    return std::nullopt;
  }
  const auto exit = wire::decode<wire::Exit>({reply.data(), static_cast<std::size_t>(count)});
  busy_ = !exit;
  // Swapping frees the memory, which clearing would not.
  std::string().swap(unsent_);
  sent_ = 0;
  return exit;
}

}  // namespace mayfly::supervisor
