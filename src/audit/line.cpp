#include "audit/line.hpp"

#include <fmt/core.h>

#include "base/crypto.hpp"
#include "base/text.hpp"

namespace mayfly::audit {
namespace {

constexpr std::size_t hash_digits = 64;

std::string seq_and_prev_members(const Link& link) {
  return fmt::format(R"(,"seq":{},"prev":"{}")", link.seq, link.prev);
}

// This is the only part of a line that its hash does not cover.
std::string hash_member_and_brace(const Link& link) {
  return fmt::format(R"(,"hash":"{}"}})", link.hash);
}

}  // namespace

void seal(std::string& text, Link& link) {
  ++link.seq;
  link.prev = link.hash;
  text += seq_and_prev_members(link);
  link.hash = sha256(text);
  text += hash_member_and_brace(link) + "\n";
}

std::optional<Link> link_of(std::string_view line) {
  if (line.size() > link_size) line.remove_prefix(line.size() - link_size);
  const std::size_t start = line.rfind(R"(,"seq":)");
  if (start == std::string_view::npos) return std::nullopt;
  const std::string_view tail = line.substr(start);

  // Cut at its quotes, a link has these parts:
  //   0   1     2     3      4   5      6   7      8   9      10
  //   ,   seq   :N,   prev   :   HASH   ,   hash   :   HASH   }
  const auto parts = split(tail, '"');
  if (parts.size() != 11 || parts[2].size() < 3) return std::nullopt;
  const auto seq = parse_whole(parts[2].substr(1, parts[2].size() - 2));
  if (!seq || *seq == 0 || *seq == INT64_MAX) return std::nullopt;
  Link link{.seq = *seq, .prev = std::string(parts[5]), .hash = std::string(parts[9])};
  if (link.hash.size() != hash_digits || !is_word(link.hash, "")) return std::nullopt;

  // Formatting the link again checks all the other parts.
  if (tail != seq_and_prev_members(link) + hash_member_and_brace(link)) return std::nullopt;
  return link;
}

bool is_intact(std::string_view line, const Link& link) {
  line.remove_suffix(hash_member_and_brace(link).size());
  return sha256(line) == link.hash;
}

}  // namespace mayfly::audit
