#include "audit/verify.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <functional>

#include "audit/line.hpp"
#include "base/fail.hpp"
#include "base/fd.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace mayfly::audit {
namespace {

// Above the longest line that the limits on a request allow.
constexpr std::size_t max_line = 160 * mib;
constexpr std::string_view changed_line = "this line was changed, or is no audit line";

// Calls the visitor with each line, and whether a newline ended it, until it returns false.
Expected<void> each_line(const std::string& path,
                         const std::function<bool(std::string_view, bool)>& visit) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string line;
  std::array<char, 64 * kib> buffer;
  for (bool first = true;; first = false) {
    const ssize_t count = file ? read(file.get(), buffer.data(), buffer.size()) : -1;
    if (count < 0) {
      const std::string cause = errno_text(errno);
      return fail("unreadable_file", fmt::format("cannot read {}: {}", quote(path), cause),
                  "Check the path and its permissions.");
    }
    std::string_view rest(buffer.data(), static_cast<std::size_t>(count));
    if (first && (rest.starts_with("\x1F\x8B") || rest.starts_with("\xFF\xFE") ||
                  rest.starts_with("\xFE\xFF"))) {
      return fail("unreadable_file", quote(path) + " is compressed, or was converted to UTF-16",
                  "Give the log as mayfly wrote it: gunzip it, or convert it back with iconv -f "
                  "UTF-16 -t UTF-8.");
    }
    // A copy that passed through Windows holds the same lines.
    if (first && rest.starts_with("\xEF\xBB\xBF")) rest.remove_prefix(3);
    for (std::size_t end = 0; (end = rest.find_first_of("\r\n")) != std::string_view::npos;
         line.clear()) {
      line += rest.substr(0, end);
      rest.remove_prefix(end + 1);

      if (!line.empty() && !visit(line, true)) return {};
    }
    line += rest;
    if (count == 0 || line.size() > max_line) break;
  }
  if (!line.empty()) visit(line, line.size() > max_line);
  return {};
}

// Why a line cannot follow the one before it; empty if it can.
std::string gap_between(const Link& before, const Link& link) {
  if (link.seq > before.seq + 1)
    return fmt::format("line {} of the log is missing before this one", before.seq + 1);
  if (link.seq <= before.seq)
    return fmt::format("line {} of the log is repeated or out of order", link.seq);
  if (link.prev != before.hash)
    return fmt::format("line {} of the log, before this one, was replaced", before.seq);
  return {};
}

// What one file shows by itself. Its first line can be judged only once the files are in order.
struct Part {
  std::string file;
  std::optional<Link> first{};
  bool continues = false;  // its first line is the one that a rotation writes
  std::optional<Link> last{};
  std::string problem{};
  bool torn = false;
  bool starts_with_junk = false;  // all that it has is an unfinished line of something else
  bool has_head = false;
};

std::string problem_at(const std::string& file, std::int64_t line, std::string_view fault) {
  return fmt::format("{}:{}: {}", printable(file), line, fault);
}

// Reads the file just once, since it may be a pipe.
Expected<Part> read_part(const std::string& file, const std::string& head) {
  Part part{file};
  std::int64_t number = 0;
  const auto read = each_line(file, [&](std::string_view line, bool ended) {
    ++number;
    const auto link = link_of(line);
    // A crash cannot leave a whole JSON object with no hash.
    part.torn = !ended && !link && !Json::accept(line);
    if (part.torn) {
      part.starts_with_junk =
          !part.last && !line_start.starts_with(line.substr(0, line_start.size()));
      return false;
    }
    if (link && !part.first) {
      part.first = link;
      part.continues = contains(line.substr(0, 80), R"("event":"continued")");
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
    part.has_head = part.has_head || link->hash == head || link->prev == head;
    return true;
  });
  if (!read) return failure(read);
  return part;
}

// `before` is the last link of the files that come before this one.
std::string problem_of(const Part& part, const std::optional<Link>& before) {
  if (part.starts_with_junk) return problem_at(part.file, 1, changed_line);
  // A log may be checked from any rotation on. Without `last`, the first line itself is at fault.
  if (part.last && (before || !part.continues || part.first->seq == 1)) {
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
    found.torn = found.torn || part.torn;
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
