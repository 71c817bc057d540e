#include "supervisor/resolver.hpp"

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <cctype>
#include <cstdint>
#include <optional>

namespace mayfly::supervisor {
namespace {

using namespace std::string_literals;

// RFC 1035 defines the layout of these messages.
constexpr std::uint16_t dns_port = 53;
constexpr std::size_t id_size = 2;
constexpr std::size_t header_size = 12;
constexpr std::size_t type_and_class_size = 4;
constexpr std::uint16_t type_a = 1;
constexpr std::uint16_t type_ptr = 12;
constexpr std::uint16_t class_internet = 1;
// These flags mark an authoritative response, with recursion desired and available.
constexpr std::uint16_t response_flags = 0x8580;
constexpr std::uint16_t no_such_name = 3;
// This compressed name points at the question's name, which follows the header.
constexpr std::uint16_t pointer_to_question = 0xC000 | header_size;

struct Question {
  std::string name;  // The name is in lower case, with a dot after every label.
  std::uint16_t type = 0;
  std::string_view bytes;  // The reply repeats the question as it was sent.
};

std::optional<Question> parse_question(std::string_view query) {
  Question question;
  std::size_t at = header_size;
  while (at < query.size() && query[at] != 0) {
    const std::size_t label_size = static_cast<unsigned char>(query[at]);
    for (const unsigned char letter : query.substr(at + 1, label_size)) {
      question.name += static_cast<char>(std::tolower(letter));
    }
    question.name += '.';
    at += label_size + 1;
  }
  const std::size_t type_at = at + 1;
  const std::size_t end = type_at + type_and_class_size;
  if (end > query.size()) return std::nullopt;
  const auto type_high = static_cast<unsigned char>(query[type_at]);
  const auto type_low = static_cast<unsigned char>(query[type_at + 1]);
  question.type = static_cast<std::uint16_t>((type_high << 8U) | type_low);
  question.bytes = query.substr(header_size, end - header_size);
  return question;
}

void append_uint16(std::string& message, std::size_t value) {
  message += static_cast<char>(value >> 8U);
  message += static_cast<char>(value);
}

// Returns the reply to a query, or an empty string if the query is malformed.
std::string reply_to(std::string_view query, const std::string& host_name) {
  const auto question = parse_question(query);
  if (!question) return {};
  const std::string& name = question->name;
  const bool is_local_name =
      name == "localhost." || name.ends_with(".localhost.") || name == host_name + ".";
  const bool is_local_address = name == "1.0.0.127.in-addr.arpa.";
  std::string answer;
  if (is_local_name && question->type == type_a) answer = {127, 0, 0, 1};
  if (is_local_address && question->type == type_ptr) answer = "\x09localhost\0"s;

  const bool name_exists = is_local_name || is_local_address;
  const std::size_t question_count = 1;
  const std::size_t answer_count = answer.empty() ? 0 : 1;
  std::string reply(query.substr(0, id_size));
  append_uint16(reply, name_exists ? response_flags : response_flags | no_such_name);
  append_uint16(reply, question_count);
  append_uint16(reply, answer_count);
  reply.resize(header_size);  // The other record counts are zero.
  reply += question->bytes;
  if (answer.empty()) return reply;

  append_uint16(reply, pointer_to_question);
  append_uint16(reply, question->type);
  append_uint16(reply, class_internet);
  reply.append(4, '\0');  // The time to live is zero.
  append_uint16(reply, answer.size());
  return reply + answer;
}

}  // namespace

Resolver::Resolver() : socket_(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  host_name_ = name.data();
  const sockaddr_in address{AF_INET, htons(dns_port), {htonl(INADDR_LOOPBACK)}, {}};
  if (bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    socket_.reset();
  }
}

void Resolver::answer_one() {
  std::array<char, 512> query{};
  sockaddr_storage peer{};
  auto* address = reinterpret_cast<sockaddr*>(&peer);
  socklen_t size = sizeof peer;
  const ssize_t count = recvfrom(socket_.get(), query.data(), query.size(), 0, address, &size);
  if (count <= 0) return;
  const std::string reply = reply_to({query.data(), static_cast<std::size_t>(count)}, host_name_);
  if (!reply.empty()) sendto(socket_.get(), reply.data(), reply.size(), 0, address, size);
}

}  // namespace mayfly::supervisor
