#include "egress/http_request.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <vector>

#include "base/text.hpp"

namespace mayfly::egress {
namespace {

// Besides letters and digits, a method or a header's name may contain these (RFC 9110, "token").
constexpr std::string_view token_punctuation = "!#$%&'*+-.^_`|~";
constexpr std::string_view http_scheme = "http://";
constexpr std::size_t max_chunk_line = 1024;

bool has_control_character(std::string_view line) {
  return std::ranges::any_of(line, [](unsigned char byte) { return byte < ' ' && byte != '\t'; });
}

// The proxy writes its own Host and Connection headers, and drops those that are meant for itself.
bool is_forwarded(std::string_view name) {
  return name != "host" && name != "connection" && name != "keep-alive" && name != "upgrade" &&
         !name.starts_with("proxy-");
}

// Reads a Content-Length or Transfer-Encoding header. Returns nullopt if its value is not valid.
std::optional<BodyEnd> parse_framing(std::string_view name, std::string_view value) {
  if (name == "content-length") {
    const auto length = parse_whole(value);
    if (!length) return std::nullopt;
    return BodyEnd(length);
  }
  if (to_lower(value) != "chunked") return std::nullopt;
  return BodyEnd(std::nullopt);
}

// Appends the headers that are meant for the server to the request's head, and sets how its body
// is framed. Returns false if a header is malformed, or if two headers frame the body.
bool copy_headers(const std::vector<std::string_view>& lines, ProxyRequest& request) {
  bool has_framing = false;
  for (const std::string_view line : lines) {
    const std::size_t colon = line.find(':');
    if (colon == std::string_view::npos) return false;
    const std::string name = to_lower(line.substr(0, colon));
    if (!is_word(name, token_punctuation)) return false;
    if (name == "content-length" || name == "transfer-encoding") {
      const auto body = parse_framing(name, trim(line.substr(colon + 1)));
      if (!body || has_framing) return false;
      has_framing = true;
      request.body = *body;
    }
    if (is_forwarded(name)) request.head.append(line).append("\r\n");
  }
  request.head += "Connection: close\r\n\r\n";
  return true;
}

// Where a plain request goes, and the path and query that it asks for.
struct Target {
  Destination destination;
  std::string_view path;
};

// A request inside a tunnel names only a path. Any other request names a whole http:// URL.
std::optional<Target> parse_target(std::string_view target,
                                   const std::optional<Destination>& tunnel) {
  if (tunnel) {
    if (!target.starts_with('/')) return std::nullopt;
    return Target{*tunnel, target};
  }
  if (to_lower(target.substr(0, http_scheme.size())) != http_scheme) return std::nullopt;
  target.remove_prefix(http_scheme.size());
  const std::string_view authority = target.substr(0, target.find_first_of("/?#"));
  const auto destination = parse_destination(authority, http_port);
  if (!destination) return std::nullopt;
  return Target{*destination, target.substr(authority.size())};
}

std::string host_header_value(const Destination& destination) {
  HostRule host{destination.host, std::nullopt};
  if (destination.port != http_port) host.port = destination.port;
  return to_string(host);
}

}  // namespace

BodyEnd::BodyEnd(std::optional<std::int64_t> length)
    : chunked_(!length), remaining_(length.value_or(0)) {
  if (chunked_) {
    state_ = State::chunk_size;
  } else if (remaining_ == 0) {
    state_ = State::ended;
  }
}

BodyEnd::State BodyEnd::parse_chunk_size() {
  constexpr int hexadecimal = 16;
  const char* const first = line_.data();
  const auto [rest, error] = std::from_chars(first, first + line_.size(), remaining_, hexadecimal);
  const bool valid = error == std::errc() && remaining_ >= 0 && (*rest == '\r' || *rest == ';');
  if (!valid) return State::ended;
  return remaining_ == 0 ? State::trailer : State::data;
}

void BodyEnd::finish_line() {
  const bool is_blank = line_ == "\r\n";
  if (state_ == State::chunk_size) {
    state_ = parse_chunk_size();
  } else if (state_ == State::chunk_end) {
    state_ = is_blank ? State::chunk_size : State::ended;
  } else if (is_blank) {
    state_ = State::ended;
  }
  line_.clear();
}

std::size_t BodyEnd::take(std::string_view bytes) {
  std::string_view rest = bytes;
  while (!rest.empty() && state_ != State::ended) {
    if (state_ == State::data) {
      const std::int64_t count = std::min<std::int64_t>(remaining_, std::ssize(rest));
      rest.remove_prefix(static_cast<std::size_t>(count));
      remaining_ -= count;
      if (remaining_ == 0) state_ = chunked_ ? State::chunk_end : State::ended;
      continue;
    }
    // A server might read a bare CR or LF differently from the proxy, so either ends the body.
    const bool is_line_feed = rest.front() == '\n';
    const bool follows_carriage_return = line_.ends_with('\r');
    if (is_line_feed != follows_carriage_return || line_.size() > max_chunk_line) {
      state_ = State::ended;
      break;
    }
    line_ += rest.front();
    rest.remove_prefix(1);
    if (is_line_feed) finish_line();
  }
  return bytes.size() - rest.size();
}

std::optional<ProxyRequest> parse_proxy_request(std::string_view head,
                                                const std::optional<Destination>& tunnel) {
  std::vector<std::string_view> lines = split(head, '\n');
  for (std::string_view& line : lines) {
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (has_control_character(line)) return std::nullopt;
  }
  const auto request_line = split(lines.front(), ' ');
  lines.erase(lines.begin());
  if (request_line.size() != 3) return std::nullopt;
  const std::string_view method = request_line[0];
  const std::string_view target_text = request_line[1];
  const std::string_view version = request_line[2];
  if (!is_word(method, token_punctuation)) return std::nullopt;
  if (version != "HTTP/1.1" && version != "HTTP/1.0") return std::nullopt;

  if (method == "CONNECT") {
    if (tunnel) return std::nullopt;
    const auto destination = parse_destination(target_text, std::nullopt);
    if (!destination) return std::nullopt;
    return ProxyRequest{.destination = *destination, .is_tunnel = true};
  }

  const auto target = parse_target(target_text, tunnel);
  if (!target) return std::nullopt;
  const char* const missing_slash = target->path.starts_with('/') ? "" : "/";
  ProxyRequest request{.destination = target->destination};
  request.head = fmt::format("{} {}{} {}\r\nHost: {}\r\n", method, missing_slash, target->path,
                             version, host_header_value(target->destination));
  if (!copy_headers(lines, request)) return std::nullopt;
  return request;
}

std::string closing_response(std::string_view head) {
  std::string rewritten;
  for (const std::string_view line : split(head, '\n')) {
    const std::string name = to_lower(line.substr(0, line.find(':')));
    if (name == "connection" || name == "keep-alive") continue;
    rewritten += line;
    rewritten += line.ends_with('\r') ? "\n" : "\r\n";
  }
  return rewritten + "Connection: close";
}

}  // namespace mayfly::egress
