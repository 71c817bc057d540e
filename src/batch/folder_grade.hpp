#pragma once

#include <span>

#include "batch/case_folder.hpp"
#include "batch/retrier.hpp"

namespace mayfly::batch {

/// Grades one solution on a folder's cases. `request` has every field but the cases.
///
/// The cases are sent in parts of about `part_size`, and in smaller ones once a request is refused
/// as too large. The parts' grades are merged into one, which has the id of the first.
[[nodiscard]] Expected<Json> grade_folder(Json request, std::span<const CaseFiles> cases,
                                          Bytes part_size, Retrier& retrier,
                                          const std::stop_token& stop);

}  // namespace mayfly::batch
