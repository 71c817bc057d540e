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

std::string fault_of(std::string_view line, const std::optional<Link>& link,
                     const std::optional<Link>& before) {
  if (!link || !is_intact(line, *link)) return "this line was changed, or is no audit line";
  if (!before && link->seq > 1 && contains(line.substr(0, 80), R"("event":"continued")")) return "";
  const Link expected = before.value_or(Link{});
  if (link->seq > expected.seq + 1)
    return fmt::format("line {} of the log is missing before this one", expected.seq + 1);
  if (link->seq <= expected.seq)
    return fmt::format("line {} of the log is repeated or out of order", link->seq);
  return link->prev == expected.hash
             ? ""
             : fmt::format("line {} of the log, before this one, was replaced", expected.seq);
}

}  // namespace

Expected<Verification> verify(const std::vector<std::string>& files, const std::string& head) {
  std::vector<std::pair<std::int64_t, std::string>> ordered;
  for (const std::string& file : files) {
    std::int64_t& seq = ordered.emplace_back(0, file).first;
    // A lone file is read once, so it may be a pipe.
    if (files.size() == 1) break;
    const auto peeked = each_line(file, [&](std::string_view line, bool /*ended*/) {
      seq = link_of(line).value_or(Link{}).seq;
      return false;
    });
    if (!peeked) return failure(peeked);
  }
  std::ranges::sort(ordered);

  Verification found;
  std::optional<Link> last;
  bool head_seen = head.empty();
  for (const auto& entry : ordered) {
    std::int64_t number = 0;
    const auto read = each_line(entry.second, [&](std::string_view line, bool ended) {
      ++number;
      const auto link = link_of(line);
      // A crash cannot leave a whole JSON object with no hash.
      found.torn = !ended && !link && !Json::accept(line) &&
                   (last || line_start.starts_with(line.substr(0, line_start.size())));
      if (found.torn) return false;
      if (const std::string fault = fault_of(line, link, last); !fault.empty()) {
        found.problem = fmt::format("{}:{}: {}", printable(entry.second), number, fault);
        return false;
      }
      if (!last) found.first_seq = link->seq;
      last = link;
      head_seen = head_seen || link->hash == head || link->prev == head;
      return true;
    });
    if (!read) return failure(read);
    if (!found.problem.empty()) return found;
  }
  found.last_seq = last.value_or(Link{}).seq;
  found.head = last.value_or(Link{}).hash;
  if (!head_seen)
    found.problem =
        fmt::format("the end was cut: the log stops at line {}, and no line has the given head",
                    found.last_seq);
  return found;
}

}  // namespace mayfly::audit
