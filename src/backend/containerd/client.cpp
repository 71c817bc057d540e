#include "backend/containerd/client.hpp"

#include <fmt/core.h>

#include <memory>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace mayfly::containerd {
namespace {

// gRPC puts a prefix before each message: a flag for compression, and a big-endian size.
constexpr std::size_t prefix_size = 5;
constexpr std::size_t max_message_size = 64 * mib;
constexpr std::string_view status_ok = "0";
constexpr std::string_view status_not_found = "5";
constexpr std::string_view unix_scheme = "unix://";

constexpr Advice advice{
    "containerd",
    "See whether `ctr version` answers, and restart containerd if it hangs. For one that is only "
    "slow, raise --engine-timeout.",
    "Run mayfly as root.",
    "Start containerd, or point CONTAINERD_ADDRESS at the socket of one that runs."};

Endpoint endpoint_of(const RunnerOptions& options) {
  std::string path =
      options.engine_address.empty() ? environment("CONTAINERD_ADDRESS") : options.engine_address;
  if (path.empty()) path = "/run/containerd/containerd.sock";
  if (path.starts_with(unix_scheme)) path.erase(0, unix_scheme.size());
  return {.address = path,
          .socket_path = path,
          .url = "http://localhost",
          .advice = advice,
          .http2 = true};
}

std::string with_prefix(const std::string& message) {
  constexpr char uncompressed = 0;
  std::string prefix(1, uncompressed);
  for (const unsigned shift : {24, 16, 8, 0}) prefix += static_cast<char>(message.size() >> shift);
  return prefix + message;
}

// Passes the whole messages at the start of `bytes` to `take`, and leaves the rest. Returns false
// if a message is too large, or if `take` does.
bool take_messages(std::string& bytes, const std::function<bool(std::string_view)>& take) {
  while (bytes.size() >= prefix_size) {
    std::size_t size = 0;
    for (const unsigned char byte : bytes.substr(1, prefix_size - 1)) size = (size << 8U) | byte;
    if (size > max_message_size) return false;
    if (bytes.size() < prefix_size + size) break;
    if (!take(std::string_view(bytes).substr(prefix_size, size))) return false;
    bytes.erase(0, prefix_size + size);
  }
  return true;
}

std::string url_unescape(const std::string& text) {
  const std::unique_ptr<char, decltype(&curl_free)> plain(
      curl_easy_unescape(nullptr, text.c_str(), 0, nullptr), curl_free);
  return plain ? plain.get() : text;
}

}  // namespace

Client::Client(const RunnerOptions& options)
    : endpoint_(endpoint_of(options)), timeout_(options.engine_timeout) {}

Expected<std::string> Client::call(const Rpc& rpc) const {
  std::string unread;
  std::string last_message;
  const auto on_message = [&](std::string_view message) {
    if (rpc.on_reply) return rpc.on_reply(message);
    last_message = message;
    return true;
  };
  const auto on_bytes = [&](std::string_view bytes) {
    unread += bytes;
    return take_messages(unread, on_message);
  };
  Connection connection(endpoint_);
  auto reply = connection.perform(
      {.method = "POST",
       .path = "/containerd.services." + rpc.method,
       .body = with_prefix(rpc.request),
       .content_type = "application/grpc",
       .headers = {"te: trailers", fmt::format("containerd-namespace: {}", own_namespace)},
       .timeout = rpc.timeout == 0s ? timeout_ : rpc.timeout,
       .stop = rpc.stop,
       // A create that is broken off can leave the runtime's processes behind, so a stop waits.
       .stop_grace = rpc.on_reply ? 0s : 5s,
       .on_bytes = on_bytes});
  if (connection.found_engine()) found_ = true;
  if (!reply) return failure(reply);
  const std::string& status = reply->headers["grpc-status"];
  if (status == status_ok || (rpc.may_be_gone && status == status_not_found)) return last_message;
  const std::string words = printable(url_unescape(reply->headers["grpc-message"]));
  return fail_retryable("engine_error",
                        fmt::format("containerd refused {}: {}", rpc.method,
                                    words.empty() ? "it gave no reason" : words),
                        "Run `mayfly doctor --engine containerd`, and look at containerd's log.");
}

}  // namespace mayfly::containerd
