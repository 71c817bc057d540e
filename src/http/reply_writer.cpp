#include "http/reply_writer.hpp"

#include <memory>
#include <utility>

#include "base/units.hpp"

namespace mayfly::http {
namespace {

constexpr std::size_t body_block_size = 256 * kib;
constexpr std::size_t stream_block_size = 16 * kib;

}  // namespace

ReplyWriter::ReplyWriter(Response response, Watchdog& watchdog, int socket, Millis write_timeout)
    : response_(std::move(response)),
      watchdog_(watchdog),
      socket_(socket),
      write_timeout_(write_timeout),
      clock_(write_timeout, write_timeout) {}

MHD_Result ReplyWriter::queue(MHD_Connection* connection) {
  restart_clock();
  const std::unique_ptr<MHD_Response, decltype(&MHD_destroy_response)> created(
      create_response(), MHD_destroy_response);
  if (!created) return MHD_NO;
  Fields& headers = response_.headers;
  if (response_.status != 204) headers["Content-Type"] = response_.content_type;
  headers.try_emplace("Cache-Control", "no-store");
  headers.try_emplace("X-Content-Type-Options", "nosniff");
  for (const auto& [name, value] : headers)
    MHD_add_response_header(created.get(), name.c_str(), value.c_str());
  return MHD_queue_response(connection, response_.status, created.get());
}

MHD_Response* ReplyWriter::create_response() {
  if (response_.next_piece) {
    return MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, stream_block_size, read_stream, this,
                                             nullptr);
  }
  std::string& body = response_.body;
  if (body.size() <= body_block_size)
    return MHD_create_response_from_buffer(body.size(), body.data(), MHD_RESPMEM_PERSISTENT);
  // A large body goes out in blocks, which show whether the client is still reading.
  return MHD_create_response_from_callback(body.size(), body_block_size, read_body, this, nullptr);
}

void ReplyWriter::restart_clock() {
  clock_ = TransferClock(write_timeout_, write_timeout_);
  watchdog_.set_deadline(socket_, clock_.deadline());
}

ssize_t ReplyWriter::count_sent(std::size_t bytes) {
  clock_.count(bytes);
  watchdog_.set_deadline(socket_, clock_.deadline());
  return static_cast<ssize_t>(bytes);
}

ssize_t ReplyWriter::read_body(void* writer, std::uint64_t offset, char* buffer,
                               std::size_t size) noexcept try {
  ReplyWriter& self = *static_cast<ReplyWriter*>(writer);
  return self.count_sent(self.response_.body.copy(buffer, size, offset));
} catch (...) {
  return MHD_CONTENT_READER_END_WITH_ERROR;
}

ssize_t ReplyWriter::read_stream(void* writer, std::uint64_t /*offset*/, char* buffer,
                                 std::size_t size) noexcept try {
  ReplyWriter& self = *static_cast<ReplyWriter*>(writer);
  while (self.piece_sent_ == self.piece_.size()) {
    // The wait for a run's output is not the client's time.
    self.watchdog_.clear_deadline(self.socket_);
    auto next = self.response_.next_piece();
    self.restart_clock();
    if (!next) {
      const bool is_cut = self.response_.ends_with_cut && self.response_.ends_with_cut();
      return is_cut ? MHD_CONTENT_READER_END_WITH_ERROR : MHD_CONTENT_READER_END_OF_STREAM;
    }
    self.piece_ = std::move(*next);
    self.piece_sent_ = 0;
  }
  const std::size_t copied = self.piece_.copy(buffer, size, self.piece_sent_);
  self.piece_sent_ += copied;
  return self.count_sent(copied);
} catch (...) {
  return MHD_CONTENT_READER_END_WITH_ERROR;
}

}  // namespace mayfly::http
