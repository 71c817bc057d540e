#pragma once

#include <functional>
#include <optional>
#include <string>

#include "batch/entry.hpp"
#include "batch/progress.hpp"
#include "batch/retrier.hpp"
#include "batch/tally.hpp"

namespace mayfly::batch {

// NOLINTNEXTLINE(bugprone-exception-escape): moving a Json does not throw
struct BatchOptions {
  std::string input;
  std::string out;
  std::size_t jobs = 1;
  /// These fields go into each request that leaves them out.
  Json defaults = Json::object();
  EntryReader read_entry = read_request_entry;
  /// This is called several times a second, on the thread that called run_batch.
  std::function<void(const Progress&)> on_progress = [](const Progress&) {};
  /// This is called for each line that gets no verdict, on one thread at a time.
  std::function<void(std::size_t line, const Error&)> on_failure = [](std::size_t, const Error&) {};
};

struct Summary {
  Progress progress;
  /// It has the verdict of every line that has one, whichever run gave it.
  Tally tally;
  /// The number of results in the file that belong to no line. It is 0 if the batch ended early.
  std::size_t unused_results = 0;
  /// This is set if the batch ended early. After a stop request, its code is "cancelled".
  std::optional<Error> stopped_by;
};

/// Grades each line of the input that has no result yet, and appends its result to `out`. Both
/// files are read as streams. It fails only if it cannot begin.
[[nodiscard]] Expected<Summary> run_batch(const BatchOptions& options, Retrier& retrier,
                                          const std::stop_token& stop);

}  // namespace mayfly::batch
