#include "server/adapters/e2b/multipart.hpp"

#include <algorithm>
#include <functional>

#include "base/fail.hpp"
#include "base/text.hpp"

namespace mayfly::server::e2b {
namespace {

constexpr std::size_t max_parts = 1000;
constexpr std::size_t max_head = 8192;

// A header's parameter, which may be quoted. Browsers write a quote in it as %22.
std::string parameter(std::string_view header, std::string_view wanted) {
  for (std::size_t at = header.find(';'); at < header.size(); at = header.find(';', at)) {
    const std::size_t equals = header.find('=', at);
    if (equals == std::string_view::npos) break;
    const std::string name = to_lower(trim(header.substr(at + 1, equals - at - 1)));
    const bool quoted = header.substr(equals + 1).starts_with('"');
    std::string value;
    for (at = equals + (quoted ? 2 : 1); at < header.size() && header[at] != (quoted ? '"' : ';');
         ++at) {
      const std::string_view rest = header.substr(at);
      if (rest.starts_with("\\\\")) ++at;
      if (rest.starts_with("%22")) at += 2;
      value += rest.starts_with("%22") ? '"' : header[at];
    }
    if (name == wanted) return value;
  }
  return {};
}

std::string_view disposition(std::string_view head) {
  for (const std::string_view line : split(head, '\n')) {
    if (to_lower(line).starts_with("content-disposition:")) return trim(line);
  }
  return {};
}

}  // namespace

Expected<std::vector<Part>> file_parts(std::string_view content_type, std::string_view body) {
  const auto malformed = [](const char* why) {
    return fail("invalid_request", why, "Send multipart/form-data with parts named 'file'.");
  };
  const std::string boundary = parameter(content_type, "boundary");
  if (!to_lower(content_type).starts_with("multipart/form-data") || boundary.empty() ||
      boundary.size() > 70)
    return malformed("the body is not declared as multipart with a boundary");
  const std::string delimiter = "\r\n--" + boundary;
  const std::boyer_moore_horspool_searcher searcher(delimiter.begin(), delimiter.end());
  const auto find_delimiter = [&] {
    return static_cast<std::size_t>(std::search(body.begin(), body.end(), searcher) - body.begin());
  };
  const std::size_t first = body.starts_with(delimiter.substr(2))
                                ? delimiter.size() - 2
                                : find_delimiter() + delimiter.size();
  std::vector<Part> parts;
  body.remove_prefix(std::min(first, body.size()));
  for (std::size_t count = 0; !body.starts_with("--"); ++count) {
    const std::size_t end = find_delimiter();
    const std::size_t head = body.substr(0, std::min(end, max_head)).find("\r\n\r\n");
    if (end == body.size() || head == std::string_view::npos)
      return malformed("the multipart body is cut short or malformed");
    if (count == max_parts) return malformed("the body has more than 1000 parts");
    if (const std::string_view header = disposition(body.substr(0, head));
        parameter(header, "name") == "file")
      parts.push_back({parameter(header, "filename"), body.substr(head + 4, end - head - 4)});
    body.remove_prefix(end + delimiter.size());
  }
  if (parts.empty()) return malformed("the body has no file");
  return parts;
}

}  // namespace mayfly::server::e2b
