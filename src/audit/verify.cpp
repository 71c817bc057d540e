#include "audit/verify.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <functional>

#include "audit/line.hpp"
#include "base/fail.hpp"
#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace mayfly::audit {
namespace {

// This is longer than any line that the limits on a request allow.
constexpr std::size_t max_line = 160 * mib;
// A line's version, time and event fit into this many bytes.
constexpr std::size_t line_header_size = 80;
constexpr std::string_view gzip_magic = "\x1F\x8B";
constexpr std::string_view changed_line = "this line was changed, or is no audit line";

// Gets a line, which is complete unless the file ends inside it. Returns false to stop reading.
using LineVisitor = std::function<bool(std::string_view line, bool complete)>;

// Visits each line that is not empty. A byte-order mark and any kind of line end are accepted, so
// that a copy which passed through Windows gives the same lines.
Expected<void> each_line(const std::string& path, const LineVisitor& visit) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return unreadable(path);
  std::string line;
  std::array<char, 64 * kib> buffer;
  bool at_start = true;
  while (line.size() <= max_line) {
    const ssize_t count = read(file.get(), buffer.data(), buffer.size());
    if (count < 0) return unreadable(path);
    if (count == 0) break;
    std::string_view rest(buffer.data(), static_cast<std::size_t>(count));
    if (at_start) {
      if (rest.starts_with(gzip_magic) || has_utf16_mark(rest)) {
        return fail("unreadable_file", quote(path) + " is compressed, or was converted to UTF-16",
                    "Give the log as mayfly wrote it: gunzip it, or convert it back with iconv -f "
                    "UTF-16 -t UTF-8.");
      }
      rest = without_utf8_mark(rest);
      at_start = false;
    }
    while (true) {
      const std::size_t end = rest.find_first_of("\r\n");
      line += rest.substr(0, end);
      if (end == std::string_view::npos) break;
      rest.remove_prefix(end + 1);
      if (line.empty()) continue;
      const bool wants_more = visit(line, /*complete=*/true);
      if (!wants_more) return {};
      line.clear();
    }
  }
  // An overlong line counts as complete, so that it is reported as changed and not as torn.
  if (!line.empty()) visit(line, /*complete=*/line.size() > max_line);
  return {};
}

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

std::string problem_at(const std::string& file, std::int64_t line, std::string_view fault) {
  return fmt::format("{}:{}: {}", printable(file), line, fault);
}

// Reads the file just once, since it may be a pipe.
Expected<Part> read_part(const std::string& file, const std::string& head) {
  Part part{file};
  std::int64_t number = 0;
  const auto read = each_line(file, [&](std::string_view line, bool complete) {
    ++number;
    const auto link = link_of(line);
    // A crash cannot leave a whole JSON object with no hash.
    part.torn = !complete && !link && !Json::accept(line);
    if (part.torn) {
      const bool starts_like_a_record = line_start.starts_with(line.substr(0, line_start.size()));
      part.starts_with_junk = !part.last && !starts_like_a_record;
      return false;
    }
    if (link && !part.first) {
      part.first = link;
      part.continues = contains(line.substr(0, line_header_size), R"("event":"continued")");
    }
    std::string fault;
    if (!link || !is_intact(line, *link)) {
      fault = changed_line;
    } else if (part.last) {
      fault = gap_between(*part.last, *link);
    }
    if (!fault.empty()) {
      part.problem = problem_at(file, number, fault);
      return false;
    }
    part.last = link;
    if (link->hash == head || link->prev == head) part.has_head = true;
    return true;
  });
  if (!read) return failure(read);
  return part;
}

// `before` is the last link of the files that come before this one.
std::string problem_of(const Part& part, const std::optional<Link>& before) {
  if (part.starts_with_junk) return problem_at(part.file, 1, changed_line);
  // Without an intact line, the file is empty or its first line is itself the problem.
  if (!part.last) return part.problem;
  // A log may be checked from any rotation on, without the files that came before.
  const bool starts_at_rotation = !before && part.continues && part.first->seq > 1;
  if (!starts_at_rotation) {
    const std::string gap = gap_between(before.value_or(Link{}), *part.first);
    if (!gap.empty()) return problem_at(part.file, 1, gap);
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
