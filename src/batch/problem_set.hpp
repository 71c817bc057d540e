#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "batch/entry.hpp"
#include "batch/problem.hpp"

namespace mayfly::batch {

/// The problems of a benchmark, which turn its samples into grade requests. One thread may use it
/// at a time.
class ProblemSet {
 public:
  /// Reads a file of JSON lines or of one JSON array, which may be compressed with gzip. Fails with
  /// "unreadable_file", "too_large" or "invalid_problems".
  [[nodiscard]] static Expected<ProblemSet> load(const std::string& path);

  /// This is an EntryReader. The entry's id comes from the task and the solution, so it stays the
  /// same when other samples are added, removed or moved.
  [[nodiscard]] Expected<Entry> read_sample(const Json& sample);

  [[nodiscard]] std::size_t size() const { return problems_.size(); }
  /// Returns the names of the problems that read_sample has seen no sample of.
  [[nodiscard]] std::vector<std::string> without_samples() const;
  /// Tells whether the file has EvalPlus's extra inputs, which are not run.
  [[nodiscard]] bool has_plus_inputs() const { return has_plus_inputs_; }

 private:
  [[nodiscard]] Expected<void> add_array(std::string_view text);
  [[nodiscard]] Expected<void> add_lines(std::string_view text);
  [[nodiscard]] Expected<void> add(const Json& object);

  std::map<std::string, Problem> problems_;
  std::set<std::string> sampled_;
  bool has_plus_inputs_ = false;
};

}  // namespace mayfly::batch
