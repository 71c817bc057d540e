#pragma once

#include <string>

#include "base/time.hpp"

namespace mayfly::batch {

/// How far a batch has come. Blank lines are not counted.
struct Progress {
  std::size_t lines = 0;
  std::size_t resumed = 0;  ///< These lines had their verdict from an earlier run.
  std::size_t graded = 0;   ///< These got it in this run.
  std::size_t failed = 0;   ///< These were tried in this run, and got none.
  Millis grading_time{};    ///< The time since this run began its first grade.
};

/// Returns text such as "120/164 lines (73%), 14.2/s, 3s left".
[[nodiscard]] std::string describe(const Progress& progress);

}  // namespace mayfly::batch
