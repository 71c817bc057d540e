#pragma once

#include <functional>
#include <string>
#include <vector>

#include "audit/line_reader.hpp"

namespace mayfly::audit {

/// Gets a line and its file. It returns false to stop the reading.
using LineVisitor = std::function<bool(const LineReader& file, LineReader::Line line)>;
/// Gets a reason why lines may be missing or repeated.
using GapVisitor = std::function<void(const std::string&)>;

/// Visits the lines of a log's files, given in any order, from the oldest on. The log may be
/// rotated meanwhile. It fails only if a file cannot be opened or read.
[[nodiscard]] Expected<void> read_in_order(const std::vector<std::string>& files,
                                           const LineVisitor& on_line, const GapVisitor& on_gap);

}  // namespace mayfly::audit
