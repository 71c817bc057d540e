#include "backend/transport/connection.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <mutex>

#include "base/fail.hpp"
#include "base/fd.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace mayfly {
namespace {

constexpr std::size_t max_reply = 64 * mib;

int unread_bytes(int fd) {
  int count = 0;
  return ioctl(fd, FIONREAD, &count) == 0 ? count : -1;
}

// Older libcurl gives a multi handle a socket pair that is not close-on-exec, and no way to ask for
// its numbers. They are the two lowest free ones, unless another thread took one meanwhile: a
// wake-up that arrives on the first shows that they are the pair.
CURLM* new_multi() {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  static const CURLcode initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  std::ignore = initialised;
  for (int attempt = 0; attempt < 8; ++attempt) {
    std::array<int, 2> next{-1, -1};
    if (pipe2(next.data(), O_CLOEXEC) != 0) break;
    for (const int fd : next) close(fd);
    CURLM* multi = curl_multi_init();
    if (fcntl(next[0], F_GETFD) == 0 && fcntl(next[1], F_GETFD) == 0 &&
        unread_bytes(next[0]) == 0 && curl_multi_wakeup(multi) == CURLM_OK &&
        unread_bytes(next[0]) == 1) {
      for (const int fd : next) fcntl(fd, F_SETFD, FD_CLOEXEC);
      return multi;
    }
    curl_multi_cleanup(multi);
  }
  return curl_multi_init();
}

curl_socket_t open_socket(void* /*data*/, curlsocktype /*purpose*/,
                          curl_sockaddr* address) noexcept {
  return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

// Gathers one reply from libcurl's callbacks.
struct Receiver {
  const Call& call;
  Deadline deadline;
  Reply reply;

  void header(std::string_view line) {
    if (line.starts_with("HTTP/"))
      reply.status = parse_whole(line.substr(line.find(' ') + 1, 3)).value_or(0);
    if (const std::size_t colon = line.find(':'); colon != std::string_view::npos)
      reply.headers[to_lower(line.substr(0, colon))] = trim(line.substr(colon + 1));
    if (trim(line).empty() && streaming()) call.on_line("");
  }
  void body(std::string_view bytes) {
    if (call.on_bytes && reply.status == 200) {
      if (!call.on_bytes(bytes)) throw std::length_error("reply");
      deadline = Clock::now() + call.timeout;
      return;
    }
    reply.body += bytes;
    if (reply.body.size() > max_reply) throw std::length_error("reply");
    if (!streaming()) return;
    deadline = Clock::now() + call.timeout;
    const std::size_t end = reply.body.rfind('\n') + 1;
    for (const auto line : split(std::string_view(reply.body).substr(0, end), '\n')) {
      if (!trim(line).empty()) call.on_line(line);
    }
    reply.body.erase(0, end);
  }
  [[nodiscard]] bool streaming() const { return call.on_line && reply.status == 200; }

  template <void (Receiver::*Handle)(std::string_view)>
  static std::size_t callback(char* data, std::size_t /*one*/, std::size_t size,
                              void* self) noexcept {
    try {
      (static_cast<Receiver*>(self)->*Handle)({data, size});
      return size;
    } catch (...) {
      return 0;
    }
  }
};

}  // namespace

Connection::Connection(Endpoint endpoint)
    : endpoint_(std::move(endpoint)), multi_(new_multi()), easy_(curl_easy_init()) {}

Connection::~Connection() {
  curl_multi_remove_handle(multi_, easy_);
  curl_easy_cleanup(easy_);
  curl_multi_cleanup(multi_);
}

void Connection::prepare(const std::string& path) {
  curl_easy_reset(easy_);
  curl_easy_setopt(easy_, CURLOPT_URL, (endpoint_.url + path).c_str());
  curl_easy_setopt(easy_, CURLOPT_PROXY, "");
  curl_easy_setopt(easy_, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(easy_, CURLOPT_HTTP_VERSION,
                   endpoint_.http2 ? CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE : CURL_HTTP_VERSION_1_1);
  // libcurl 7.88 breaks the second request on such a connection.
  if (endpoint_.http2) curl_easy_setopt(easy_, CURLOPT_FORBID_REUSE, 1L);
  curl_easy_setopt(easy_, CURLOPT_ERRORBUFFER, detail_.data());
  curl_easy_setopt(easy_, CURLOPT_OPENSOCKETFUNCTION, open_socket);
  if (!endpoint_.socket_path.empty()) {
    curl_easy_setopt(easy_, CURLOPT_UNIX_SOCKET_PATH, endpoint_.socket_path.c_str());
  }
  if (endpoint_.tls_folder.empty()) return;
  // Only that authority is trusted, not the system's.
  curl_easy_setopt(easy_, CURLOPT_CAPATH, nullptr);
  curl_easy_setopt(easy_, CURLOPT_CAINFO, (endpoint_.tls_folder + "/ca.pem").c_str());
  curl_easy_setopt(easy_, CURLOPT_SSLCERT, (endpoint_.tls_folder + "/cert.pem").c_str());
  curl_easy_setopt(easy_, CURLOPT_SSLKEY, (endpoint_.tls_folder + "/key.pem").c_str());
}

Expected<void> Connection::drive(const Call& call, const Deadline& deadline) {
  if (call.stop.stop_requested()) return cancelled();
  const std::stop_callback wake(call.stop, [this] { curl_multi_wakeup(multi_); });
  if (curl_multi_add_handle(multi_, easy_) != CURLM_OK)
    return Failure(explain(CURLE_FAILED_INIT, call));
  Deadline give_up = Deadline::max();
  for (int running = 1; curl_multi_perform(multi_, &running) == CURLM_OK && running > 0;) {
    if (call.stop.stop_requested()) give_up = std::min(give_up, Clock::now() + call.stop_grace);
    if (Clock::now() >= give_up) return cancelled();
    if (Clock::now() >= deadline) return Failure(explain(CURLE_OPERATION_TIMEDOUT, call));
    curl_multi_poll(multi_, nullptr, 0, millis_until(std::min(deadline, give_up)), nullptr);
  }
  int queued = 0;
  const CURLMsg* done = curl_multi_info_read(multi_, &queued);
  const CURLcode code = done == nullptr ? CURLE_FAILED_INIT : done->data.result;
  long os_error = 0;
  curl_easy_getinfo(easy_, CURLINFO_OS_ERRNO, &os_error);
  const bool has_no_socket = os_error == ENOENT || os_error == ENOTDIR || os_error == EACCES;
  found_ = found_ || code != CURLE_COULDNT_CONNECT || !has_no_socket;
  if (code != CURLE_OK) return Failure(explain(code, call));
  return {};
}

Error Connection::explain(CURLcode code, const Call& call) const {
  const Advice& advice = endpoint_.advice;
  const std::string engine = fmt::format("{} at {}", advice.engine, printable(endpoint_.address));
  long os_error = 0;
  curl_easy_getinfo(easy_, CURLINFO_OS_ERRNO, &os_error);
  if (code == CURLE_OPERATION_TIMEDOUT) {
    return {"engine_timeout",
            fmt::format("{} did not answer {} {} within {}", engine, call.method,
                        printable(call.path.substr(0, call.path.find('?'))),
                        format_duration(call.timeout)),
            advice.if_slow, true};
  }
  if (os_error == EACCES) {
    return {"engine_denied", "this user may not use " + engine, advice.if_denied, false};
  }
  const std::string cause = os_error != 0     ? errno_text(static_cast<int>(os_error))
                            : detail_[0] != 0 ? detail_.substr(0, detail_.find('\0'))
                                              : curl_easy_strerror(code);
  return {"engine_unreachable", fmt::format("cannot reach {}: {}", engine, printable(cause)),
          endpoint_.tls_folder.empty()
              ? advice.if_unreachable
              : "Check that it runs, and ca.pem, cert.pem and key.pem in " +
                    printable(endpoint_.tls_folder) + ".",
          true};
}

Expected<Reply> Connection::perform(const Call& call) {
  prepare(call.path);
  Receiver receiver{call, Clock::now() + call.timeout, {}};
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(
      curl_slist_append(curl_slist_append(nullptr, "Expect:"),
                        ("Content-Type: " + call.content_type).c_str()),
      curl_slist_free_all);
  for (const std::string& header : call.headers) curl_slist_append(headers.get(), header.c_str());
  curl_easy_setopt(easy_, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(easy_, CURLOPT_CUSTOMREQUEST, call.method.c_str());
  if (call.method == "HEAD") curl_easy_setopt(easy_, CURLOPT_NOBODY, 1L);
  if (call.method == "POST" || call.method == "PUT") {
    curl_easy_setopt(easy_, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(call.body.size()));
    curl_easy_setopt(easy_, CURLOPT_POSTFIELDS, call.body.data());
  }
  curl_easy_setopt(easy_, CURLOPT_HEADERFUNCTION, &Receiver::callback<&Receiver::header>);
  curl_easy_setopt(easy_, CURLOPT_HEADERDATA, &receiver);
  curl_easy_setopt(easy_, CURLOPT_WRITEFUNCTION, &Receiver::callback<&Receiver::body>);
  curl_easy_setopt(easy_, CURLOPT_WRITEDATA, &receiver);
  const auto driven = drive(call, receiver.deadline);
  curl_multi_remove_handle(multi_, easy_);
  if (!driven) return failure(driven);
  return std::move(receiver.reply);
}

Expected<void> Connection::upgrade(const Call& call) {
  const Deadline deadline = Clock::now() + call.timeout;
  prepare("/");
  curl_easy_setopt(easy_, CURLOPT_CONNECT_ONLY, 1L);
  if (auto connected = drive(call, deadline); !connected) return connected;
  curl_easy_getinfo(easy_, CURLINFO_ACTIVESOCKET, &fd_);
  const std::string request = fmt::format(
      "POST {} HTTP/1.1\r\nHost: docker\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n\r\n", call.path);
  if (send(request) != std::ssize(request)) return Failure(explain(CURLE_SEND_ERROR, call));
  // The container is not started yet, so nothing follows the headers.
  std::string head;
  while (!contains(head, "\r\n\r\n") && head.size() < 16 * kib) {
    std::array<char, 1024> bytes{};
    const std::ptrdiff_t count = receive(bytes);
    if (count < 0) return Failure(explain(CURLE_RECV_ERROR, call));
    head.append(bytes.data(), static_cast<std::size_t>(count));
    if (call.stop.stop_requested()) return cancelled();
    if (Clock::now() >= deadline) return Failure(explain(CURLE_OPERATION_TIMEDOUT, call));
    pollfd readable{fd_, POLLIN, 0};
    if (count == 0) poll(&readable, 1, std::min(millis_until(deadline), 100));
  }
  if (head.starts_with("HTTP/1.1 101") || head.starts_with("HTTP/1.1 200")) return {};
  // Podman has the runtime create the container at this call, and gives that one's complaint.
  const std::size_t body = std::min(head.find("\r\n\r\n"), head.size());
  return fail_for_now(
      "engine_error",
      fmt::format("the engine refused to attach: {} {}", printable(head.substr(0, head.find('\r'))),
                  printable(trim(head.substr(body)))),
      "Look at the engine's log. A proxy in front of it must allow connection upgrades.");
}

std::ptrdiff_t Connection::receive(std::span<char> bytes) {
  std::size_t count = 0;
  const CURLcode code = curl_easy_recv(easy_, bytes.data(), bytes.size(), &count);
  if (code == CURLE_AGAIN) return 0;
  return code == CURLE_OK && count > 0 ? static_cast<std::ptrdiff_t>(count) : -1;
}

std::ptrdiff_t Connection::send(std::string_view bytes) {
  std::size_t count = 0;
  const CURLcode code = curl_easy_send(easy_, bytes.data(), bytes.size(), &count);
  return code == CURLE_OK || code == CURLE_AGAIN ? static_cast<std::ptrdiff_t>(count) : -1;
}

}  // namespace mayfly
