#include "egress/tls_name.hpp"

#include <optional>

#include "base/text.hpp"

namespace mayfly::egress {
namespace {

using State = ClientHello::State;

constexpr std::size_t record_type_and_version_size = 3;
constexpr std::size_t version_and_random_size = 34;
constexpr std::size_t client_hello_message = 1;
constexpr std::size_t server_name_extension = 0;
constexpr std::size_t host_name_type = 0;

// Reads big-endian fields. A read past the end returns what is left and sets `truncated`, a flag
// that the readers of nested fields share.
class FieldReader {
 public:
  FieldReader(std::string_view bytes, bool& truncated) : rest_(bytes), truncated_(truncated) {}

  [[nodiscard]] bool has_more() const { return !rest_.empty() && !truncated_; }

  std::string_view read_bytes(std::size_t count) {
    if (count > rest_.size()) truncated_ = true;
    const std::string_view bytes = rest_.substr(0, count);
    rest_.remove_prefix(bytes.size());
    return bytes;
  }

  std::size_t read_number(std::size_t width) {
    std::size_t value = 0;
    for (const unsigned char byte : read_bytes(width)) value = (value << 8U) | byte;
    return value;
  }

  // Reads a length of `width` bytes, and then that many bytes.
  std::string_view read_length_prefixed(std::size_t width) {
    return read_bytes(read_number(width));
  }

 private:
  std::string_view rest_;
  bool& truncated_;
};

ClientHello parse_hello_body(std::string_view body) {
  bool truncated = false;
  FieldReader hello(body, truncated);
  hello.read_bytes(version_and_random_size);
  hello.read_length_prefixed(1);  // This skips the session id.
  hello.read_length_prefixed(2);  // This skips the cipher suites.
  hello.read_length_prefixed(1);  // This skips the compression methods.

  std::optional<std::string> server_name;
  FieldReader extensions(hello.has_more() ? hello.read_length_prefixed(2) : "", truncated);
  while (extensions.has_more()) {
    const std::size_t type = extensions.read_number(2);
    FieldReader extension(extensions.read_length_prefixed(2), truncated);
    if (type != server_name_extension) continue;

    // Only one name is accepted. Given two, a server might use the one that was not checked.
    if (server_name) return {State::malformed};
    FieldReader names(extension.read_length_prefixed(2), truncated);
    const std::size_t name_type = names.read_number(1);
    if (name_type != host_name_type) return {State::malformed};
    server_name = to_lower(names.read_length_prefixed(2));
    if (names.has_more() || extension.has_more()) return {State::malformed};
  }
  if (truncated || hello.has_more()) return {State::malformed};
  return {State::whole, server_name.value_or("")};
}

}  // namespace

ClientHello read_client_hello(std::string_view bytes) {
  std::string handshake;
  bool records_truncated = false;
  FieldReader records(bytes, records_truncated);
  while (records.has_more()) {
    const std::string_view record_header = records.read_bytes(record_type_and_version_size);
    if (!is_tls(record_header)) return {State::malformed};
    handshake += records.read_length_prefixed(2);
    if (handshake.empty()) continue;

    bool message_truncated = false;
    FieldReader message(handshake, message_truncated);
    const std::size_t message_type = message.read_number(1);
    if (message_type != client_hello_message) return {State::malformed};
    const std::string_view body = message.read_length_prefixed(3);
    if (!message_truncated) return parse_hello_body(body);
  }
  return {State::incomplete};
}

}  // namespace mayfly::egress
