#include "compat/docker/attachment.hpp"

#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <thread>
#include <utility>

#include "base/units.hpp"

namespace mayfly::compat::docker {
namespace {

constexpr Millis max_wait_for_head = 1s;
// This is short, because a client may just as well wait for the exit first and read afterwards.
constexpr Millis max_wait_for_last_output = 200ms;
constexpr Millis hang_up_check_interval = 200ms;
constexpr Millis max_output_stall = 5min;

class Relay {
 public:
  explicit Relay(Attachment attachment)
      : attachment_(std::move(attachment)), sending_(attachment_.streams->begin_sending()) {}

  void run(int socket, const std::string& early_input) {
    socket_ = socket;
    std::jthread input;
    if (attachment_.input != Attachment::Input::none) {
      input = std::jthread([&](const std::stop_token& stop) { copy_input(early_input, stop); });
    }
    // docker-py reads the reply's head through a buffer, and the stream from the socket itself. So
    // it loses whatever arrives together with the head.
    wait_until_read(max_wait_for_head);
    copy_output();
    // What a client wrote before it hung up is still for the process.
    if (!has_hung_up()) input.request_stop();
    shutdown(socket_, SHUT_RDWR);
    // A client that finds both the output and the reply to its wait may take them in either order.
    wait_until_read(max_wait_for_last_output);
    sending_.release();
    if (input.joinable()) input.join();
    // Closing a socket with unread bytes would give the client an error in place of the end.
    while (recv(socket_, buffer_.data(), buffer_.size(), MSG_DONTWAIT) > 0) {
    }
  }

 private:
  // Waits until the client has taken from the socket all that was sent to it.
  void wait_until_read(Millis patience) const {
    const Deadline deadline = Clock::now() + patience;
    int unread = 0;
    while (ioctl(socket_, SIOCOUTQ, &unread) == 0 && unread > 0 && Clock::now() < deadline) {
      std::this_thread::sleep_for(200us);
    }
  }

  // A client that has only closed its own direction has not hung up.
  [[nodiscard]] bool has_hung_up() const {
    pollfd state{.fd = socket_, .events = 0, .revents = 0};
    return poll(&state, 1, 0) > 0;
  }

  [[nodiscard]] bool send_all(std::string_view bytes) const {
    while (!bytes.empty()) {
      pollfd writable{.fd = socket_, .events = POLLOUT, .revents = 0};
      if (poll(&writable, 1, static_cast<int>(max_output_stall.count())) == 0) return false;
      const ssize_t count = send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
      if (count < 0 && errno != EAGAIN && errno != EINTR) return false;
      if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
    }
    return true;
  }

  void copy_output() {
    container::OutputLog& log = attachment_.streams->output();
    container::OutputLog::Position position = attachment_.start;
    const Millis patience = attachment_.follows ? hang_up_check_interval : 0ms;
    while (!log.is_over(position)) {
      const auto piece = log.read(position, Clock::now() + patience, detached_.get_token());
      if (!piece) {
        if (!attachment_.follows || detached_.stop_requested() || has_hung_up()) return;
        continue;
      }
      if (!attachment_.format.wants(piece->stream)) continue;
      if (!send_all(attachment_.format.encode(piece->stream, piece->bytes))) return;
    }
  }

  // Gives the next bytes from the client, and none at the end of its input.
  std::string_view receive() {
    while (true) {
      pollfd readable{.fd = socket_, .events = POLLIN, .revents = 0};
      poll(&readable, 1, -1);
      const ssize_t count = recv(socket_, buffer_.data(), buffer_.size(), MSG_DONTWAIT);
      if (count >= 0) return {buffer_.data(), static_cast<std::size_t>(count)};
      if (errno != EAGAIN && errno != EINTR) return {};
    }
  }

  void copy_input(std::string_view early_input, const std::stop_token& stop) {
    container::Streams& streams = *attachment_.streams;
    // Once the process has closed its stdin, the rest is read and dropped.
    bool is_taken = true;
    std::string_view bytes = early_input.empty() ? receive() : early_input;
    while (!bytes.empty()) {
      if (is_taken) is_taken = streams.write_input(bytes, stop);
      bytes = receive();
    }
    if (attachment_.input == Attachment::Input::until_its_end) {
      streams.end_input();
    } else {
      detached_.request_stop();
    }
  }

  const Attachment attachment_;
  service::Claim sending_;
  int socket_ = -1;
  std::stop_source detached_;
  std::array<char, 64 * kib> buffer_{};
};

}  // namespace

http::Response attach_connection(Attachment attachment) {
  http::Response response{.content_type = attachment.format.content_type()};
  const auto relay = std::make_shared<Relay>(std::move(attachment));
  response.take_over = [relay](int socket, const std::string& early_input) {
    relay->run(socket, early_input);
  };
  return response;
}

}  // namespace mayfly::compat::docker
