#include "egress/tls_name.hpp"

#include <optional>

#include "base/text.hpp"

namespace mayfly::egress {
namespace {

using State = ClientHello::State;

// Reads big-endian fields. Past the end it gives nothing, and remembers that.
class Reader {
 public:
  Reader(std::string_view bytes, bool& is_short) : rest_(bytes), short_(is_short) {}

  [[nodiscard]] bool more() const { return !rest_.empty() && !short_; }
  std::string_view bytes(std::size_t count) {
    if (count > rest_.size()) short_ = true;
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  std::size_t number(std::size_t width) {
    std::size_t value = 0;
    for (const unsigned char byte : bytes(width)) value = value << 8U | byte;
    return value;
  }
  std::string_view sized(std::size_t width) { return bytes(number(width)); }

 private:
  std::string_view rest_;
  bool& short_;
};

ClientHello read_body(std::string_view body) {
  bool is_short = false;
  Reader hello(body, is_short);
  hello.bytes(34);                                               // the version and the random bytes
  for (const std::size_t width : {1, 2, 1}) hello.sized(width);  // session, ciphers, compression
  std::optional<std::string> name;
  for (Reader extensions(hello.more() ? hello.sized(2) : "", is_short); extensions.more();) {
    const std::size_t type = extensions.number(2);
    Reader extension(extensions.sized(2), is_short);
    if (type != 0) continue;
    // Of two names, a server might take the one that we did not check.
    Reader names(extension.sized(2), is_short);
    if (name || names.number(1) != 0) return {State::malformed};
    name = to_lower(names.sized(2));
    if (names.more() || extension.more()) return {State::malformed};
  }
  if (is_short || hello.more()) return {State::malformed};
  return {State::whole, name.value_or("")};
}

}  // namespace

ClientHello read_client_hello(std::string_view bytes) {
  std::string handshake;
  bool cut = false;
  for (Reader records(bytes, cut); records.more();) {
    if (!is_tls(records.bytes(3))) return {State::malformed};
    handshake += records.sized(2);
    bool is_short = false;
    Reader message(handshake, is_short);
    if (!handshake.empty() && message.number(1) != 1) return {State::malformed};
    if (const std::string_view body = message.sized(3); !is_short) return read_body(body);
  }
  return {State::incomplete};
}

}  // namespace mayfly::egress
