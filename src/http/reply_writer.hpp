#pragma once

#include <microhttpd.h>

#include <cstdint>
#include <string>

#include "http/response.hpp"
#include "http/transfer_clock.hpp"
#include "http/watchdog.hpp"

namespace mayfly::http {

/// Hands one response to libmicrohttpd, and has the watchdog cut the connection if the client stops
/// reading. It must live until the request has completed. Its connection's thread owns it.
class ReplyWriter {
 public:
  ReplyWriter(Response response, Watchdog& watchdog, int socket, Millis write_timeout);
  ReplyWriter(const ReplyWriter&) = delete;
  ReplyWriter& operator=(const ReplyWriter&) = delete;

  [[nodiscard]] MHD_Result queue(MHD_Connection* connection);

 private:
  [[nodiscard]] MHD_Response* create_response();
  void restart_clock();
  [[nodiscard]] ssize_t count_sent(std::size_t bytes);

  // libmicrohttpd calls these for the next block of a large body, and of a stream.
  static ssize_t read_body(void* writer, std::uint64_t offset, char* buffer,
                           std::size_t size) noexcept;
  static ssize_t read_stream(void* writer, std::uint64_t offset, char* buffer,
                             std::size_t size) noexcept;

  Response response_;
  Watchdog& watchdog_;
  const int socket_;
  const Millis write_timeout_;
  TransferClock clock_;
  std::string piece_;  // The piece of a stream that is being sent.
  std::size_t piece_sent_ = 0;
};

}  // namespace mayfly::http
