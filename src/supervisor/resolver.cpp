#include "supervisor/resolver.hpp"

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <cctype>

namespace mayfly::supervisor {
namespace {

using namespace std::string_literals;

constexpr std::size_t header_size = 12;
constexpr char type_a = 1;
constexpr char type_ptr = 12;
constexpr char no_such_name = 3;

// The reply to an RFC 1035 query; empty for a malformed one.
std::string reply_to(std::string_view query, const std::string& host_name) {
  std::string name;
  std::size_t at = header_size;
  while (at < query.size() && query[at] != 0) {
    const std::size_t size = static_cast<unsigned char>(query[at]);
    for (const unsigned char letter : query.substr(at + 1, size)) {
      name += static_cast<char>(std::tolower(letter));
    }
    name += '.';
    at += size + 1;
  }
  if (at + 5 > query.size()) return {};
  const char type = query[at + 1] == 0 ? query[at + 2] : '\0';
  const bool forward =
      name == "localhost." || name.ends_with(".localhost.") || name == host_name + ".";
  const bool reverse = name == "1.0.0.127.in-addr.arpa.";
  std::string data;
  if (forward && type == type_a) data = "\x7f\0\0\1"s;
  if (reverse && type == type_ptr) data = "\x09localhost\0"s;

  std::string reply(query.substr(0, at + 5));
  reply.replace(2, 10, "\x85\x80\0\1\0\0\0\0\0\0"s);  // an authoritative answer to one question
  if (!forward && !reverse) reply[3] = static_cast<char>(reply[3] | no_such_name);
  if (data.empty()) return reply;
  reply[7] = 1;
  // The name as a pointer to the question, the type, class IN, no time to live, and the data.
  return reply + "\xc0\x0c\0"s + type + "\0\1\0\0\0\0\0"s + static_cast<char>(data.size()) + data;
}

}  // namespace

Resolver::Resolver() : socket_(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  host_name_ = name.data();
  const sockaddr_in address{AF_INET, htons(53), {htonl(INADDR_LOOPBACK)}, {}};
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
