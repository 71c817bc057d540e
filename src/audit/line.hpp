#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

/// A line of the audit log is one JSON object:
///   {"version":1, ...the record... ,"seq":N,"prev":"HASH","hash":"HASH"}
/// where "hash" is the SHA-256 of every byte before `,"hash"`.
namespace mayfly::audit {

constexpr std::string_view line_start = R"({"version":1,)";

/// Whether the text could be the start of a line, however short it is.
[[nodiscard]] inline bool starts_like_a_line(std::string_view text) {
  return line_start.starts_with(text.substr(0, line_start.size()));
}

/// A line's place in the chain.
struct Link {
  std::int64_t seq = 0;
  std::string prev = std::string(64, '0');
  std::string hash = std::string(64, '0');
};

/// Completes the unfinished line in `text` as the successor of `link`, including the newline.
/// Afterwards `link` is the new line's link.
void seal(std::string& text, Link& link);

/// Parses the link at the end of a line. It looks only at the last `link_size` bytes.
[[nodiscard]] std::optional<Link> link_of(std::string_view line);
constexpr std::size_t link_size = 200;

/// Tells whether a line that ends with the link has the hash that it claims.
[[nodiscard]] bool is_intact(std::string_view line, const Link& link);

}  // namespace mayfly::audit
