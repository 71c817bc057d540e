#include "audit/line.hpp"

#include <fmt/core.h>

#include "base/crypto.hpp"
#include "base/text.hpp"

namespace mayfly::audit {
namespace {

std::string numbering(const Link& link) {
  return fmt::format(R"(,"seq":{},"prev":"{}")", link.seq, link.prev);
}
std::string ending(const Link& link) { return fmt::format(R"(,"hash":"{}"}})", link.hash); }

}  // namespace

void seal(std::string& text, Link& link) {
  link = {link.seq + 1, link.hash, ""};
  text += numbering(link);
  link.hash = sha256(text);
  text += ending(link) + "\n";
}

std::optional<Link> link_of(std::string_view line) {
  line.remove_prefix(line.size() - std::min(line.size(), link_size));
  line.remove_prefix(std::min(line.size(), line.rfind(R"(,"seq":)")));
  const auto parts = split(line, '"');
  if (parts.size() != 11 || parts[2].size() < 3) return std::nullopt;
  const Link link{parse_whole(parts[2].substr(1, parts[2].size() - 2)).value_or(0),
                  std::string(parts[5]), std::string(parts[9])};
  const bool good =
      link.seq > 0 && link.seq < INT64_MAX && link.hash.size() == 64 && is_word(link.hash, "");
  return good && line == numbering(link) + ending(link) ? std::optional(link) : std::nullopt;
}

bool is_intact(std::string_view line, const Link& link) {
  return sha256(line.substr(0, line.size() - ending(link).size())) == link.hash;
}

}  // namespace mayfly::audit
