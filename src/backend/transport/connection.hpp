#pragma once

#include <curl/curl.h>

#include <array>
#include <functional>
#include <map>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.hpp"
#include "mayfly/error.hpp"

namespace mayfly {

/// What an error calls an engine, and what it tells the user to do.
struct Advice {
  const char* engine;
  const char* if_slow;
  const char* if_denied;
  const char* if_unreachable;
};

/// Where an engine listens.
struct Endpoint {
  std::string address{};      ///< The address as a user writes it.
  std::string socket_path{};  ///< Empty for TCP.
  std::string url{};
  std::string tls_folder{};  ///< The folder with ca.pem, cert.pem and key.pem. Empty without TLS.
  Advice advice{};
  bool http2 = false;
};

/// One HTTP request.
struct Call {
  std::string method = "GET";
  std::string path{};
  std::string body{};
  std::string content_type = "application/json";
  std::vector<std::string> headers{};
  /// The limit for the whole call, or for each silence if the reply is streamed. An engine's client
  /// replaces zero with its usual timeout.
  Millis timeout{};
  std::stop_token stop{};
  /// How long to wait for the reply after a stop request. An abandoned create may still happen.
  Millis stop_grace{};
  /// Streams a 200 reply by lines. It first gets an empty line, when the headers have arrived.
  std::function<void(std::string_view)> on_line{};
  /// Streams a 200 reply by bytes. Returning false breaks the call off.
  std::function<bool(std::string_view)> on_bytes{};
};

struct Reply {
  long status = 0;
  std::string body;
  std::map<std::string, std::string> headers;  ///< Headers and trailers, by lower-case name.
};

/// One libcurl connection to an engine. One thread may use it at a time.
class Connection {
 public:
  explicit Connection(Endpoint endpoint);
  ~Connection();
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  /// Any HTTP status counts as a reply. The errors are "engine_unreachable", "engine_denied",
  /// "engine_timeout" and "cancelled".
  [[nodiscard]] Expected<Reply> perform(const Call& call);

  /// Whether a call has shown that there is an engine, though it may be down. A socket that refuses
  /// and a remote address count as one. A socket that is absent or closed to this user does not.
  [[nodiscard]] bool found_engine() const { return found_engine_; }

  /// Posts to the call's path, and turns the connection into a raw stream for the functions below.
  [[nodiscard]] Expected<void> upgrade(const Call& call);
  /// The stream's descriptor. Unlike the other functions, this one is safe from any thread.
  [[nodiscard]] int fd() const { return fd_; }
  /// These two return the number of bytes moved, or -1 at the stream's end. They do not wait.
  [[nodiscard]] std::ptrdiff_t receive(std::span<char> bytes);
  [[nodiscard]] std::ptrdiff_t send(std::string_view bytes);

 private:
  void reset_options(const std::string& path);
  /// Runs the transfer to its end. The deadline may move while it does.
  [[nodiscard]] Expected<void> run_transfer(const Call& call, const Deadline& deadline);
  [[nodiscard]] Expected<std::string> read_reply_head(const Call& call, Deadline deadline);
  [[nodiscard]] int last_os_error() const;
  [[nodiscard]] std::string cause_of(CURLcode code) const;
  [[nodiscard]] Error error_for(CURLcode code, const Call& call) const;

  Endpoint endpoint_;
  CURLM* multi_;
  CURL* easy_;
  std::array<char, CURL_ERROR_SIZE> error_buffer_{};
  int fd_ = -1;
  bool found_engine_ = false;
};

}  // namespace mayfly
