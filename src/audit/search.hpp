#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "base/timestamp.hpp"
#include "base/units.hpp"
#include "mayfly/error.hpp"

namespace mayfly::audit {

/// A run is found if it passes every filter that is set.
struct Query {
  std::optional<std::string> caller{};
  std::optional<std::string> end_user{};
  std::optional<std::string> status{};
  std::optional<std::string> id{};  ///< That of the run, or of its session or container.
  std::optional<Timestamp> since{};
  std::optional<Timestamp> until{};
  /// The room for the runs whose end has not been read yet.
  Bytes max_open_runs{128 * mib};
};

struct SearchOutput {
  /// Gets each run, with its start and its end joined. It returns false to end the search.
  std::function<bool(const Json& run)> on_run;
  /// Gets each reason why a run may be missing.
  std::function<void(const std::string&)> on_gap;
};

/// Returns every status that a run can be found by.
[[nodiscard]] std::vector<std::string> status_names();

/// Searches a log's files, given in any order. Runs come in the order in which they ended. It does
/// not check the chain, and fails only if a file cannot be opened or read.
[[nodiscard]] Expected<void> search(const std::vector<std::string>& files, const Query& query,
                                    const SearchOutput& output);

}  // namespace mayfly::audit
