#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "mayfly/error.hpp"

namespace mayfly::audit {

struct Verification {
  /// The first problem, as "file:line: message". It is empty if the log is intact.
  std::string problem;
  std::int64_t first_seq = 0;
  std::int64_t last_seq = 0;
  std::string head;   ///< The last line's hash.
  bool torn = false;  ///< A file ends in an unfinished line, as after a crash.
};

/// Checks the chain through a log's files, given in any order. LineReader says what a file
/// may be. `head`, unless empty, is a hash noted earlier that some line must have. It fails only if
/// a file cannot be read.
[[nodiscard]] Expected<Verification> verify(const std::vector<std::string>& files,
                                            const std::string& head);

}  // namespace mayfly::audit
