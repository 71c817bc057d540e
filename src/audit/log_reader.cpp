#include "audit/log_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <utility>

#include "audit/line.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"

namespace mayfly::audit {
namespace {

// A rotation renames or compresses the newest files, so those stay open from the first look at
// them. A log may have thousands of older ones, which are opened again when their turn comes.
constexpr std::ptrdiff_t max_kept_open = 8;

// A file whose first line has been read, to find the file's place in the log.
struct Source {
  std::string path;
  Link first_link{};
  std::optional<LineReader> reader{};
  std::optional<LineReader::Line> first_line{};
};

std::int64_t first_seq(const Source& source) { return source.first_link.seq; }

Expected<Source> open_source(const std::string& path) {
  auto reader = LineReader::open(path);
  if (!reader) return failure(reader);
  auto first_line = reader->next();
  if (!first_line) return failure(first_line);
  const auto link = *first_line ? link_of((*first_line)->text) : std::nullopt;
  return Source{path, link.value_or(Link{}), std::move(*reader), std::move(*first_line)};
}

void close_unless_pipe(Source& source) {
  std::error_code ignored;
  if (source.path == "-" || !std::filesystem::is_regular_file(source.path, ignored)) return;
  source.reader.reset();
  source.first_line.reset();
}

// A file that cannot be unpacked must not hide the others.
Expected<void> pass_over_damage(const Error& error, const GapVisitor& on_gap) {
  if (error.code != "damaged_file") return Failure(error);
  on_gap(error.message);
  return {};
}

Expected<std::vector<Source>> open_in_order(const std::vector<std::string>& files,
                                            const GapVisitor& on_gap) {
  std::vector<Source> sources;
  for (const std::string& path : files) {
    auto source = open_source(path);
    if (!source) {
      if (const auto passed = pass_over_damage(source.error(), on_gap); !passed)
        return failure(passed);
      continue;
    }
    const auto place = std::ranges::upper_bound(sources, first_seq(*source), {}, first_seq);
    const bool repeats_another = place != sources.begin() && first_seq(*source) > 0 &&
                                 std::prev(place)->first_link.hash == source->first_link.hash;
    if (repeats_another) {
      on_gap(fmt::format("{} starts as {} does, so their runs are found twice", quote(path),
                         quote(std::prev(place)->path)));
    }
    sources.insert(place, std::move(*source));
    for (auto old = sources.begin(); sources.end() - old > max_kept_open; ++old) {
      if (old->reader) close_unless_pipe(*old);
    }
  }
  return sources;
}

// Returns false if the visitor has had enough.
Expected<bool> read_source(Source source, const LineVisitor& on_line, const GapVisitor& on_gap) {
  if (!source.reader) {
    auto again = open_source(source.path);
    if (!again) return failure(again);
    if (again->first_link.hash != source.first_link.hash) {
      on_gap(quote(source.path) + " was replaced during the search");
    }
    source = std::move(*again);
  }
  Expected<std::optional<LineReader::Line>> line = std::move(source.first_line);
  while (line && line->has_value()) {
    const bool wants_more = on_line(*source.reader, std::move(**line));
    if (!wants_more) return false;
    line = source.reader->next();
  }
  if (line) return true;
  return pass_over_damage(line.error(), on_gap).map([] { return true; });
}

}  // namespace

Expected<void> read_in_order(const std::vector<std::string>& files, const LineVisitor& on_line,
                             const GapVisitor& on_gap) {
  auto sources = open_in_order(files, on_gap);
  if (!sources) return failure(sources);
  for (Source& source : *sources) {
    const auto wants_more = read_source(std::move(source), on_line, on_gap);
    if (!wants_more) return failure(wants_more);
    if (!*wants_more) break;
  }
  return {};
}

}  // namespace mayfly::audit
