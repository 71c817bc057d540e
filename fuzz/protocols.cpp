#include <algorithm>

#include "base/text.hpp"
#include "server/adapters/e2b/connect.hpp"
#include "server/adapters/e2b/multipart.hpp"
#include "targets.hpp"

namespace mayfly::fuzz {

// The first line is the content type.
void multipart(std::string_view bytes) {
  const std::string_view type = bytes.substr(0, bytes.find('\n'));
  const std::string_view body = bytes.substr(std::min(type.size() + 1, bytes.size()));
  const auto parts = server::e2b::file_parts(type, body);
  if (!parts) return require_one_line(parts.error().message);
  for (const server::e2b::Part& part : *parts)
    require(contains(body, part.content), "a part is in the body");
}

void connect_frames(std::string_view bytes) {
  namespace connect = server::e2b::connect;
  const auto message = connect::read_message(bytes);
  if (!message) return require_one_line(message.error().message);
  require(connect::read_message(connect::frame(*message)) == *message,
          "a message survives its frame");
}

}  // namespace mayfly::fuzz
