#include "backend/containerd/client.hpp"

#include <fmt/core.h>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace mayfly::containerd {
namespace {

// Before each message: a flag for compression, and a big-endian size.
constexpr std::size_t prefix_size = 5;
constexpr std::size_t max_message = 64 * mib;
constexpr std::string_view status_not_found = "5";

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
  if (path.starts_with("unix://")) path.erase(0, 7);
  return {path, path, "http://localhost", "", advice, true};
}

std::string with_prefix(const std::string& request) {
  std::string bytes(1, '\0');
  for (const unsigned shift : {24, 16, 8, 0}) bytes += static_cast<char>(request.size() >> shift);
  return bytes + request;
}

// Hands over the whole messages at the start, and leaves the rest.
bool take_messages(std::string& bytes, const std::function<bool(std::string_view)>& take) {
  while (bytes.size() >= prefix_size) {
    std::size_t size = 0;
    for (const unsigned char byte : bytes.substr(1, 4)) size = size << 8U | byte;
    if (size > max_message) return false;
    if (bytes.size() < prefix_size + size) break;
    if (!take(std::string_view(bytes).substr(prefix_size, size))) return false;
    bytes.erase(0, prefix_size + size);
  }
  return true;
}

std::string unescaped(const std::string& text) {
  const std::unique_ptr<char, void (*)(void*)> plain(
      curl_easy_unescape(nullptr, text.c_str(), 0, nullptr), curl_free);
  return plain ? plain.get() : text;
}

}  // namespace

Client::Client(const RunnerOptions& options)
    : endpoint_(endpoint_of(options)), timeout_(options.engine_timeout) {}

Expected<std::string> Client::call(const Rpc& rpc) const {
  std::string unread;
  std::string last;
  const auto take = [&](std::string_view one) {
    if (!rpc.on_reply) last = one;
    return !rpc.on_reply || rpc.on_reply(one);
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
       // A create that is broken off can leave the runtime's processes behind.
       .stop_grace = rpc.on_reply ? 0s : 5s,
       .on_bytes = [&](std::string_view bytes) { return take_messages(unread += bytes, take); }});
  if (connection.found_engine()) found_ = true;
  if (!reply) return failure(reply);
  const std::string& status = reply->headers["grpc-status"];
  if (status == "0" || (rpc.may_be_gone && status == status_not_found)) return last;
  const std::string words = printable(unescaped(reply->headers["grpc-message"]));
  return fail_for_now("engine_error",
                      fmt::format("containerd refused {}: {}", rpc.method,
                                  words.empty() ? "it gave no reason" : words),
                      "Run `mayfly doctor --engine containerd`, and look at containerd's log.");
}

}  // namespace mayfly::containerd
