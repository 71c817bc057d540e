#include <algorithm>

#include "base/text.hpp"
#include "compat/e2b/connect.hpp"
#include "form_server.hpp"
#include "targets.hpp"

namespace mayfly::fuzz {

// The first line of the input is the content type, and the rest is the body.
void multipart(std::string_view bytes) {
  const std::string_view type = bytes.substr(0, bytes.find('\n'));
  const std::string_view body = bytes.substr(std::min(type.size() + 1, bytes.size()));
  // A control character would break the request's head, so the body would not reach the parser.
  if (std::ranges::any_of(type, [](unsigned char letter) { return letter < ' '; })) return;
  const auto files = parse_form(type, body);
  if (!files) {
    require_one_line(files.error().message);
    return;
  }
  for (const http::FormFile& file : *files)
    require(contains(body, file.content), "a part is in the body");
}

void connect_frames(std::string_view bytes) {
  namespace connect = compat::e2b::connect;
  const auto message = connect::read_message(bytes);
  if (!message) {
    require_one_line(message.error().message);
    return;
  }
  require(connect::read_message(connect::frame(*message)) == *message,
          "a message survives its frame");
}

}  // namespace mayfly::fuzz
