#include "supervisor/kernel.hpp"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <vector>

#include "supervisor/send_descriptors.hpp"

namespace mayfly::supervisor {

void Kernel::adopt(pid_t pid, Fd socket, bool is_template) {
  pid_ = pid;
  socket_ = std::move(socket);
  is_template_ = is_template;
}

void Kernel::run(std::string_view settings, std::string_view code, std::span<const Fd> pipes) {
  busy_ = true;
  unsent_.clear();
  wire::put(unsent_, wire::Number{std::ssize(settings) + std::ssize(code)});
  unsent_.append(settings).append(code);
  if (pipes.empty()) {
    send_more();
    return;
  }

  // The pipes travel with the first bytes.
  const ssize_t count = send_descriptors(socket_, unsent_, pipes);
  // A kernel that cannot be given a cell is useless, and its end also ends the cell.
  if (count <= 0) kill(pid_, SIGKILL);
  sent_ = count > 0 ? static_cast<std::size_t>(count) : unsent_.size();
}

pollfd Kernel::watch() const {
  if (!busy_) return {-1, 0, 0};
  const short events = sent_ < unsent_.size() ? POLLOUT : POLLIN;
  return {socket_.get(), events, 0};
}

std::optional<wire::CellEnd> Kernel::serve() {
  if (sent_ == unsent_.size()) return read_answer();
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

std::optional<wire::CellEnd> Kernel::read_answer() {
  std::array<char, 128> reply{};
  const ssize_t count = read(socket_.get(), reply.data(), reply.size());
  if (count < 0 && errno == EAGAIN) return std::nullopt;
  if (count <= 0) {
    socket_.reset();
    return std::nullopt;
  }
  std::string_view answer(reply.data(), static_cast<std::size_t>(count));
  if (is_template_ && child_ == 0) {
    wire::Number pid = 0;
    if (wire::take(answer, pid)) child_ = static_cast<pid_t>(pid);
  }
  const auto end = wire::decode<wire::CellEnd>(answer);
  if (!end) return std::nullopt;
  busy_ = false;
  child_ = 0;
  // Swapping frees the memory, which clearing would not.
  std::string().swap(unsent_);
  sent_ = 0;
  return end;
}

}  // namespace mayfly::supervisor
