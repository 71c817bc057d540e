#include "backend/transport/connection.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <utility>

#include "backend/transport/multi_handle.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace mayfly {
namespace {

constexpr std::size_t max_reply_size = 64 * mib;
constexpr std::size_t max_head_size = 16 * kib;
constexpr std::string_view end_of_head = "\r\n\r\n";
constexpr int stop_check_millis = 100;
constexpr long http_ok = 200;

curl_socket_t open_socket(void* /*data*/, curlsocktype /*purpose*/,
                          curl_sockaddr* address) noexcept {
  return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

// Gathers one reply from libcurl's callbacks. A handler returns false to break the call off.
struct Receiver {
  const Call& call;
  Deadline deadline;
  Reply reply{};

  bool on_header(std::string_view line) {
    if (line.starts_with("HTTP/")) {
      const std::string_view status = line.substr(line.find(' ') + 1, 3);
      reply.status = parse_whole(status).value_or(0);
    }
    const std::size_t colon = line.find(':');
    if (colon != std::string_view::npos) {
      reply.headers[to_lower(line.substr(0, colon))] = trim(line.substr(colon + 1));
    }
    const bool is_end_of_head = trim(line).empty();
    if (is_end_of_head && streams_lines()) call.on_line("");
    return true;
  }

  bool on_body(std::string_view bytes) {
    if (streams_bytes()) {
      if (!call.on_bytes(bytes)) return false;
      deadline = Clock::now() + call.timeout;
      return true;
    }
    reply.body += bytes;
    if (reply.body.size() > max_reply_size) return false;
    if (streams_lines()) {
      deadline = Clock::now() + call.timeout;
      deliver_whole_lines();
    }
    return true;
  }

  void deliver_whole_lines() {
    const std::size_t last_newline = reply.body.rfind('\n');
    if (last_newline == std::string::npos) return;
    for (const auto line : split(std::string_view(reply.body).substr(0, last_newline), '\n')) {
      if (!trim(line).empty()) call.on_line(line);
    }
    reply.body.erase(0, last_newline + 1);
  }

  [[nodiscard]] bool streams_lines() const { return call.on_line && reply.status == http_ok; }
  [[nodiscard]] bool streams_bytes() const { return call.on_bytes && reply.status == http_ok; }
};

// Adapts a Receiver's handler to libcurl, which takes any result but `size` as a failure.
template <bool (Receiver::*Handler)(std::string_view)>
std::size_t curl_callback(char* data, std::size_t /*item_size*/, std::size_t size,
                          void* receiver) noexcept {
  try {
    const bool accepted = (static_cast<Receiver*>(receiver)->*Handler)({data, size});
    return accepted ? size : 0;
  } catch (...) {
    return 0;
  }
}

using HeaderList = std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)>;

HeaderList headers_of(const Call& call) {
  // The empty header keeps libcurl from waiting for "100 Continue" before a large body.
  HeaderList list(curl_slist_append(nullptr, "Expect:"), curl_slist_free_all);
  curl_slist_append(list.get(), ("Content-Type: " + call.content_type).c_str());
  for (const std::string& header : call.headers) curl_slist_append(list.get(), header.c_str());
  return list;
}

}  // namespace

Connection::Connection(Endpoint endpoint)
    : endpoint_(std::move(endpoint)), multi_(new_multi_handle()), easy_(curl_easy_init()) {}

Connection::~Connection() {
  curl_multi_remove_handle(multi_, easy_);
  curl_easy_cleanup(easy_);
  curl_multi_cleanup(multi_);
}

void Connection::reset_options(const std::string& path) {
  curl_easy_reset(easy_);
  curl_easy_setopt(easy_, CURLOPT_URL, (endpoint_.url + path).c_str());
  curl_easy_setopt(easy_, CURLOPT_PROXY, "");
  curl_easy_setopt(easy_, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(easy_, CURLOPT_ERRORBUFFER, error_buffer_.data());
  curl_easy_setopt(easy_, CURLOPT_OPENSOCKETFUNCTION, open_socket);
  if (endpoint_.http2) {
    curl_easy_setopt(easy_, CURLOPT_HTTP_VERSION, CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE);
    // libcurl 7.88 breaks the second request on such a connection.
    curl_easy_setopt(easy_, CURLOPT_FORBID_REUSE, 1L);
  } else {
    curl_easy_setopt(easy_, CURLOPT_HTTP_VERSION, CURL_HTTP_VERSION_1_1);
  }
  if (!endpoint_.socket_path.empty()) {
    curl_easy_setopt(easy_, CURLOPT_UNIX_SOCKET_PATH, endpoint_.socket_path.c_str());
  }
  if (!endpoint_.tls_folder.empty()) {
    // Only the folder's authority is trusted, and not the system's.
    curl_easy_setopt(easy_, CURLOPT_CAPATH, nullptr);
    curl_easy_setopt(easy_, CURLOPT_CAINFO, (endpoint_.tls_folder + "/ca.pem").c_str());
    curl_easy_setopt(easy_, CURLOPT_SSLCERT, (endpoint_.tls_folder + "/cert.pem").c_str());
    curl_easy_setopt(easy_, CURLOPT_SSLKEY, (endpoint_.tls_folder + "/key.pem").c_str());
  }
}

Expected<void> Connection::run_transfer(const Call& call, const Deadline& deadline) {
  if (call.stop.stop_requested()) return cancelled();
  const std::stop_callback wake_on_stop(call.stop, [this] { curl_multi_wakeup(multi_); });
  if (curl_multi_add_handle(multi_, easy_) != CURLM_OK) {
    return Failure(error_for(CURLE_FAILED_INIT, call));
  }

  Deadline end_of_grace = Deadline::max();
  while (true) {
    int running = 0;
    const CURLMcode progress = curl_multi_perform(multi_, &running);
    if (progress != CURLM_OK || running == 0) break;
    if (call.stop.stop_requested()) {
      end_of_grace = std::min(end_of_grace, Clock::now() + call.stop_grace);
    }
    if (Clock::now() >= end_of_grace) return cancelled();
    if (Clock::now() >= deadline) return Failure(error_for(CURLE_OPERATION_TIMEDOUT, call));
    curl_multi_poll(multi_, nullptr, 0, millis_until(std::min(deadline, end_of_grace)), nullptr);
  }

  int queued_messages = 0;
  const CURLMsg* done = curl_multi_info_read(multi_, &queued_messages);
  const CURLcode code = done == nullptr ? CURLE_FAILED_INIT : done->data.result;
  const int os_error = last_os_error();
  const bool has_no_socket = code == CURLE_COULDNT_CONNECT &&
                             (os_error == ENOENT || os_error == ENOTDIR || os_error == EACCES);
  if (!has_no_socket) found_engine_ = true;
  if (code != CURLE_OK) return Failure(error_for(code, call));
  return {};
}

int Connection::last_os_error() const {
  long error = 0;
  curl_easy_getinfo(easy_, CURLINFO_OS_ERRNO, &error);
  return static_cast<int>(error);
}

std::string Connection::cause_of(CURLcode code) const {
  if (last_os_error() != 0) return errno_text(last_os_error());
  if (error_buffer_.front() != '\0') return error_buffer_.data();
  return curl_easy_strerror(code);
}

Error Connection::error_for(CURLcode code, const Call& call) const {
  const Advice& advice = endpoint_.advice;
  const std::string engine = fmt::format("{} at {}", advice.engine, printable(endpoint_.address));
  if (code == CURLE_OPERATION_TIMEDOUT) {
    const std::string path_without_query = call.path.substr(0, call.path.find('?'));
    return {.code = "engine_timeout",
            .message = fmt::format("{} did not answer {} {} within {}", engine, call.method,
                                   printable(path_without_query), format_duration(call.timeout)),
            .fix = advice.if_slow,
            .retryable = true};
  }
  if (last_os_error() == EACCES) {
    return {.code = "engine_denied",
            .message = "this user may not use " + engine,
            .fix = advice.if_denied,
            .retryable = false};
  }
  std::string fix = advice.if_unreachable;
  if (!endpoint_.tls_folder.empty()) {
    fix = fmt::format("Check that it runs, and ca.pem, cert.pem and key.pem in {}.",
                      printable(endpoint_.tls_folder));
  }
  return {.code = "engine_unreachable",
          .message = fmt::format("cannot reach {}: {}", engine, printable(cause_of(code))),
          .fix = fix,
          .retryable = true};
}

Expected<Reply> Connection::perform(const Call& call) {
  reset_options(call.path);
  const HeaderList headers = headers_of(call);
  curl_easy_setopt(easy_, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(easy_, CURLOPT_CUSTOMREQUEST, call.method.c_str());
  if (call.method == "HEAD") curl_easy_setopt(easy_, CURLOPT_NOBODY, 1L);
  if (call.method == "POST" || call.method == "PUT") {
    curl_easy_setopt(easy_, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(call.body.size()));
    curl_easy_setopt(easy_, CURLOPT_POSTFIELDS, call.body.data());
  }

  Receiver receiver{call, Clock::now() + call.timeout};
  curl_easy_setopt(easy_, CURLOPT_HEADERFUNCTION, &curl_callback<&Receiver::on_header>);
  curl_easy_setopt(easy_, CURLOPT_HEADERDATA, &receiver);
  curl_easy_setopt(easy_, CURLOPT_WRITEFUNCTION, &curl_callback<&Receiver::on_body>);
  curl_easy_setopt(easy_, CURLOPT_WRITEDATA, &receiver);
  const auto transferred = run_transfer(call, receiver.deadline);
  curl_multi_remove_handle(multi_, easy_);
  if (!transferred) return failure(transferred);
  return std::move(receiver.reply);
}

Expected<void> Connection::upgrade(const Call& call) {
  const Deadline deadline = Clock::now() + call.timeout;
  reset_options("/");
  curl_easy_setopt(easy_, CURLOPT_CONNECT_ONLY, 1L);
  auto connected = run_transfer(call, deadline);
  if (!connected) return connected;
  curl_easy_getinfo(easy_, CURLINFO_ACTIVESOCKET, &fd_);

  const std::string request = fmt::format(
      "POST {} HTTP/1.1\r\nHost: docker\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n\r\n", call.path);
  const std::ptrdiff_t sent = send(request);
  if (sent != std::ssize(request)) return Failure(error_for(CURLE_SEND_ERROR, call));
  const auto head = read_reply_head(call, deadline);
  if (!head) return failure(head);
  if (head->starts_with("HTTP/1.1 101") || head->starts_with("HTTP/1.1 200")) return {};

  // Podman has the runtime create the container at this call, so the body may be its complaint.
  const std::string status_line = head->substr(0, head->find('\r'));
  const std::string body = head->substr(std::min(head->find(end_of_head), head->size()));
  return fail_retryable(
      "engine_error",
      fmt::format("the engine refused to attach: {} {}", printable(status_line),
                  printable(trim(body))),
      "Look at the engine's log. A proxy in front of it must allow connection upgrades.");
}

// The container is not started yet, so this cannot read any of the stream that follows the head.
Expected<std::string> Connection::read_reply_head(const Call& call, Deadline deadline) {
  std::string head;
  while (!contains(head, end_of_head) && head.size() < max_head_size) {
    std::array<char, kib> buffer{};
    const std::ptrdiff_t count = receive(buffer);
    if (count < 0) return Failure(error_for(CURLE_RECV_ERROR, call));
    head.append(buffer.data(), static_cast<std::size_t>(count));
    if (call.stop.stop_requested()) return cancelled();
    if (Clock::now() >= deadline) return Failure(error_for(CURLE_OPERATION_TIMEDOUT, call));
    if (count == 0) {
      pollfd readable{fd_, POLLIN, 0};
      poll(&readable, 1, std::min(millis_until(deadline), stop_check_millis));
    }
  }
  return head;
}

std::ptrdiff_t Connection::receive(std::span<char> bytes) {
  std::size_t count = 0;
  const CURLcode code = curl_easy_recv(easy_, bytes.data(), bytes.size(), &count);
  if (code == CURLE_AGAIN) return 0;
  if (code != CURLE_OK || count == 0) return -1;
  return static_cast<std::ptrdiff_t>(count);
}

std::ptrdiff_t Connection::send(std::string_view bytes) {
  std::size_t count = 0;
  const CURLcode code = curl_easy_send(easy_, bytes.data(), bytes.size(), &count);
  if (code != CURLE_OK && code != CURLE_AGAIN) return -1;
  return static_cast<std::ptrdiff_t>(count);
}

}  // namespace mayfly
