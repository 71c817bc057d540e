#include "batch/progress.hpp"

#include <fmt/core.h>

#include <cmath>

namespace mayfly::batch {
namespace {

std::string format_time_left(std::int64_t seconds) {
  const std::int64_t minutes = seconds / 60;
  if (minutes == 0) return fmt::format("{}s", seconds);
  if (minutes < 60) return fmt::format("{}m{:02}s", minutes, seconds % 60);
  return fmt::format("{}h{:02}m", minutes / 60, minutes % 60);
}

}  // namespace

std::string describe(const Progress& progress) {
  const std::size_t done = progress.resumed + progress.graded + progress.failed;
  // The file may have grown since its lines were counted.
  const std::size_t lines = std::max({progress.lines, done, std::size_t{1}});
  std::string text = fmt::format("{}/{} lines ({}%)", done, lines, 100 * done / lines);

  if (progress.graded > 0 && progress.grading_time > 0ms) {
    const double seconds = std::chrono::duration<double>(progress.grading_time).count();
    const double rate = static_cast<double>(progress.graded) / seconds;
    const double seconds_left = std::ceil(static_cast<double>(lines - done) / rate);
    const int decimals = rate < 1 ? 2 : 1;
    text += fmt::format(", {:.{}f}/s, {} left", rate, decimals,
                        format_time_left(static_cast<std::int64_t>(seconds_left)));
  }
  if (progress.failed > 0) text += fmt::format(", {} without a verdict", progress.failed);
  return text;
}

}  // namespace mayfly::batch
