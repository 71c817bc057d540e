#include "http/take_over.hpp"

#include <fmt/core.h>
#include <sys/socket.h>

#include <memory>

#include "base/log.hpp"

namespace mayfly::http {
namespace {

// libmicrohttpd calls this on the connection's own thread, once it has sent the reply's head.
void on_upgraded(void* response, MHD_Connection* /*connection*/, void* /*context*/,
                 const char* early_input, std::size_t early_size, MHD_socket socket,
                 MHD_UpgradeResponseHandle* handle) noexcept {
  try {
    const std::string input = early_size > 0 ? std::string(early_input, early_size) : "";
    static_cast<Response*>(response)->take_over(socket, input);
  } catch (const std::exception& error) {
    log::warn(fmt::format("a request failed: {}", error.what()));
  }
  MHD_upgrade_action(handle, MHD_UPGRADE_ACTION_CLOSE);
}

MHD_Result queue_upgrade(const Exchange& exchange, Response& response) {
  const std::unique_ptr<MHD_Response, decltype(&MHD_destroy_response)> created(
      MHD_create_response_for_upgrade(on_upgraded, &response), MHD_destroy_response);
  if (!created) return MHD_NO;
  response.headers["Upgrade"] = "tcp";
  response.headers["Content-Type"] = response.content_type;
  for (const auto& [name, value] : response.headers) {
    MHD_add_response_header(created.get(), name.c_str(), value.c_str());
  }
  return MHD_queue_response(exchange.connection, MHD_HTTP_SWITCHING_PROTOCOLS, created.get());
}

}  // namespace

MHD_Result take_over_connection(const Exchange& exchange, Response& response) {
  if (exchange.headers.contains("upgrade")) return queue_upgrade(exchange, response);
  // libmicrohttpd has no such reply, so it is written here, and the connection is then closed.
  std::string head = fmt::format("HTTP/1.1 200 OK\r\nContent-Type: {}\r\n", response.content_type);
  for (const auto& [name, value] : response.headers) head += fmt::format("{}: {}\r\n", name, value);
  head += "\r\n";
  send(exchange.socket, head.data(), head.size(), MSG_NOSIGNAL);
  response.take_over(exchange.socket, "");
  return MHD_NO;
}

}  // namespace mayfly::http
