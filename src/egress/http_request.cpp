#include "egress/http_request.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "base/text.hpp"

namespace mayfly::egress {
namespace {

constexpr std::string_view token_marks = "!#$%&'*+-.^_`|~";

bool is_plain(std::string_view line) {
  return std::ranges::none_of(line, [](unsigned char byte) { return byte < ' ' && byte != '\t'; });
}

// Copies the headers that are meant for the server, and learns how the body is framed.
bool take_headers(const std::vector<std::string_view>& lines, ProxyRequest& request) {
  bool framed = false;
  for (const std::string_view line : lines) {
    const std::size_t colon = line.find(':');
    const std::string name = to_lower(line.substr(0, colon));
    if (colon == std::string_view::npos || !is_word(name, token_marks)) return false;
    const std::string_view value = trim(line.substr(colon + 1));
    if (name == "content-length" || name == "transfer-encoding") {
      const auto length = parse_whole(value);
      const bool valid =
          name == "content-length" ? length.has_value() : to_lower(value) == "chunked";
      if (std::exchange(framed, true) || !valid) return false;
      request.body = BodyEnd(length);
    }
    if (name != "host" && name != "connection" && name != "keep-alive" && name != "upgrade" &&
        !name.starts_with("proxy-")) {
      request.head.append(line).append("\r\n");
    }
  }
  request.head += "Connection: close\r\n\r\n";
  return true;
}

}  // namespace

BodyEnd::BodyEnd(std::optional<std::int64_t> length)
    : chunked_(!length),
      part_(chunked_       ? Part::size_line
            : *length == 0 ? Part::ended
                           : Part::data),
      left_(length.value_or(0)) {}

void BodyEnd::end_line() {
  const std::string line = std::exchange(line_, {});
  if (part_ == Part::size_line) {
    const auto [rest, error] = std::from_chars(line.data(), line.data() + line.size(), left_, 16);
    const bool valid = error == std::errc() && left_ >= 0 && (*rest == '\r' || *rest == ';');
    part_ = !valid ? Part::ended : left_ == 0 ? Part::trailer : Part::data;
  } else if (part_ == Part::data_end) {
    part_ = line == "\r\n" ? Part::size_line : Part::ended;
  } else if (line == "\r\n") {
    part_ = Part::ended;
  }
}

std::size_t BodyEnd::take(std::string_view bytes) {
  std::size_t at = 0;
  while (at < bytes.size() && part_ != Part::ended) {
    if (part_ == Part::data) {
      const auto count = std::min(left_, std::ssize(bytes) - static_cast<std::ptrdiff_t>(at));
      at += static_cast<std::size_t>(count);
      left_ -= count;
      if (left_ == 0) part_ = chunked_ ? Part::data_end : Part::ended;
      continue;
    }
    // A server might read a bare line feed otherwise than we do.
    if (line_.size() > 1024 || (bytes[at] == '\n') != line_.ends_with('\r')) {
      part_ = Part::ended;
    } else if (line_ += bytes[at++]; line_.ends_with('\n')) {
      end_line();
    }
  }
  return at;
}

std::optional<ProxyRequest> parse_proxy_request(std::string_view head,
                                                const std::optional<Destination>& tunnel) {
  std::vector<std::string_view> lines = split(head, '\n');
  for (std::string_view& line : lines) {
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (!is_plain(line)) return std::nullopt;
  }
  const auto words = split(lines.front(), ' ');
  lines.erase(lines.begin());
  if (words.size() != 3 || !is_word(words[0], token_marks) ||
      (words[2] != "HTTP/1.1" && words[2] != "HTTP/1.0")) {
    return std::nullopt;
  }
  std::string_view target = words[1];
  std::optional<Destination> destination = tunnel;
  if (words[0] == "CONNECT") {
    destination = tunnel ? std::nullopt : parse_destination(target, std::nullopt);
    return destination ? std::optional(ProxyRequest{*destination, true}) : std::nullopt;
  }
  if (!tunnel && to_lower(target.substr(0, 7)) == "http://") {
    const std::string_view authority = target.substr(7, target.find_first_of("/?#", 7) - 7);
    destination = parse_destination(authority, 80);
    target.remove_prefix(7 + authority.size());
  }
  if (!destination || (tunnel && !target.starts_with('/'))) return std::nullopt;
  const HostRule host{destination->host,
                      destination->port == 80 ? std::nullopt : std::optional(destination->port)};
  ProxyRequest request{
      *destination, false,
      fmt::format("{} {}{} {}\r\nHost: {}\r\n", words[0], target.starts_with('/') ? "" : "/",
                  target, words[2], to_string(host))};
  return take_headers(lines, request) ? std::optional(std::move(request)) : std::nullopt;
}

std::string closing_response(std::string_view head) {
  std::string closing;
  for (const std::string_view line : split(head, '\n')) {
    const std::string name = to_lower(line.substr(0, line.find(':')));
    if (name != "connection" && name != "keep-alive")
      closing.append(line).append(line.ends_with('\r') ? "\n" : "\r\n");
  }
  return closing + "Connection: close";
}

}  // namespace mayfly::egress
