#pragma once

#include <curl/curl.h>

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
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
  std::string address;      ///< As a user writes it.
  std::string socket_path;  ///< Empty for TCP.
  std::string url;
  std::string tls_folder;  ///< With ca.pem, cert.pem and key.pem; empty without TLS.
  Advice advice;
  bool http2 = false;
};

struct Call {
  std::string method = "GET";
  std::string path{};
  std::string body{};
  std::string content_type = "application/json";
  std::vector<std::string> headers{};
  /// For the whole call, or when it streams for each silence. Zero means the engine's usual one.
  Millis timeout{};
  std::stop_token stop{};
  /// How long a stop request waits for the reply. A create that is abandoned may still happen.
  Millis stop_grace{};
  /// Gets the lines of a 200 reply as they come, and an empty one when the reply starts.
  std::function<void(std::string_view)> on_line{};
  /// Or its bytes. False breaks the call off.
  std::function<bool(std::string_view)> on_bytes{};
};

struct Reply {
  long status = 0;
  std::string body;
  std::map<std::string, std::string> headers;  ///< And trailers, by their lower-case names.
};

/// One libcurl connection to the engine, for one thread at a time.
class Connection {
 public:
  explicit Connection(Endpoint endpoint);
  ~Connection();
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  /// Any HTTP status is a reply. Errors: engine_unreachable, engine_denied, engine_timeout.
  [[nodiscard]] Expected<Reply> perform(const Call& call);

  /// Whether a call has shown that there is an engine, though it may be down. A socket that refuses
  /// and a remote address count as one. A socket that is absent or closed to this user does not.
  [[nodiscard]] bool found_engine() const { return found_; }

  /// Makes the call and turns the connection into a raw stream, for the three below.
  [[nodiscard]] Expected<void> upgrade(const Call& call);
  [[nodiscard]] int fd() const { return fd_; }
  /// The number of bytes moved, without waiting; -1 at the stream's end.
  [[nodiscard]] std::ptrdiff_t receive(std::span<char> bytes);
  [[nodiscard]] std::ptrdiff_t send(std::string_view bytes);

 private:
  void prepare(const std::string& path);
  [[nodiscard]] Expected<void> drive(const Call& call, const Deadline& deadline);
  [[nodiscard]] Error explain(CURLcode code, const Call& call) const;

  Endpoint endpoint_;
  CURLM* multi_;
  CURL* easy_;
  std::string detail_ = std::string(CURL_ERROR_SIZE, '\0');
  int fd_ = -1;
  bool found_ = false;
};

}  // namespace mayfly
