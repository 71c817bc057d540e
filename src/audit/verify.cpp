#include "audit/verify.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "audit/line.hpp"
#include "audit/line_reader.hpp"
#include "base/fail.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace mayfly::audit {
namespace {

// A line's version, time and event fit into this many bytes.
constexpr std::size_t line_header_size = 80;
constexpr std::string_view changed_line = "this line was changed, or is no audit line";

// Says why a line cannot follow the one before it. Returns an empty string if it can.
std::string gap_between(const Link& before, const Link& link) {
  if (link.seq > before.seq + 1)
    return fmt::format("line {} of the log is missing before this one", before.seq + 1);
  if (link.seq <= before.seq)
    return fmt::format("line {} of the log is repeated or out of order", link.seq);
  if (link.prev != before.hash)
    return fmt::format("line {} of the log, before this one, was replaced", before.seq);
  return {};
}

// What one file of a log shows by itself. Its first line can be checked against the line before it
// only once the files are in order.
struct Part {
  std::string file;
  std::optional<Link> first{};
  bool continues = false;      // The first line is the one that a rotation writes.
  std::optional<Link> last{};  // This is the link of the last line that is intact.
  std::string problem{};
  bool torn = false;
  bool starts_with_junk = false;  // The file has only an unfinished line, which is no audit line.
  bool has_head = false;          // A line has the hash that the caller noted earlier.
};

std::string problem_at_start(const std::string& file, std::string_view fault) {
  return fmt::format("{}:1: {}", printable(file), fault);
}

// Returns what is wrong with the line, or an empty string.
std::string add_line(const LineReader::Line& line, const std::string& head, Part& part) {
  const std::string_view text = line.text;
  const auto link = link_of(text);
  // A crash cannot leave a whole JSON object with no hash.
  part.torn = !line.is_complete && !link && !Json::accept(text);
  if (part.torn) {
    part.starts_with_junk = !part.last && !starts_like_a_line(text);
    return {};
  }
  if (link && !part.first) {
    part.first = link;
    part.continues = contains(text.substr(0, line_header_size), R"("event":"continued")");
  }
  if (!link || !is_intact(text, *link)) return std::string(changed_line);
  std::string gap = part.last ? gap_between(*part.last, *link) : "";
  if (!gap.empty()) return gap;
  part.last = link;
  if (link->hash == head || link->prev == head) part.has_head = true;
  return {};
}

Expected<Part> read_part(const std::string& file, const std::string& head) {
  auto reader = LineReader::open(file);
  if (!reader) return failure(reader);
  Part part{file};
  while (part.problem.empty()) {
    const auto line = reader->next();
    if (!line) return failure(line);
    if (!line->has_value()) break;
    const std::string fault = add_line(**line, head, part);
    if (!fault.empty()) part.problem = reader->describe(fault);
  }
  return part;
}

// `before` is the last link of the files that come before this one.
std::string problem_of(const Part& part, const std::optional<Link>& before) {
  if (part.starts_with_junk) return problem_at_start(part.file, changed_line);
  // Without an intact line, the file is empty or its first line is itself the problem.
  if (!part.last) return part.problem;
  // A log may be checked from any rotation on, without the files that came before.
  const bool starts_at_rotation = !before && part.continues && part.first->seq > 1;
  if (!starts_at_rotation) {
    const std::string gap = gap_between(before.value_or(Link{}), *part.first);
    if (!gap.empty()) return problem_at_start(part.file, gap);
  }
  return part.problem;
}

}  // namespace

Expected<Verification> verify(const std::vector<std::string>& files, const std::string& head) {
  std::vector<Part> parts;
  for (const std::string& file : files) {
    auto part = read_part(file, head);
    if (!part) return failure(part);
    parts.push_back(std::move(*part));
  }
  std::ranges::stable_sort(parts, {},
                           [](const Part& part) { return part.first ? part.first->seq : 0; });

  Verification found;
  std::optional<Link> last;
  for (const Part& part : parts) {
    found.problem = problem_of(part, last);
    if (!found.problem.empty()) return found;
    if (part.torn) found.torn = true;
    if (!part.last) continue;
    if (!last) found.first_seq = part.first->seq;
    last = part.last;
  }
  found.last_seq = last.value_or(Link{}).seq;
  found.head = last.value_or(Link{}).hash;
  if (!head.empty() && std::ranges::none_of(parts, &Part::has_head)) {
    found.problem =
        fmt::format("the end was cut: the log stops at line {}, and no line has the given head",
                    found.last_seq);
  }
  return found;
}

}  // namespace mayfly::audit
