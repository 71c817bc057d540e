#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "container/config.hpp"
#include "mayfly/error.hpp"
#include "plan/sandbox_spec.hpp"

namespace mayfly::container {

struct ScratchPlan {
  /// The scratch folders of the sandbox, in an order that depends only on their paths.
  std::vector<ScratchFolder> folders;
  std::vector<std::string> warnings;
};

/// Fits the folders that a client wants into the room of the policy's scratch folders. A wanted
/// folder below another scratch folder gets no tmpfs of its own; the caller makes it as a plain
/// folder. Fails with "forbidden" for a path that cannot be a scratch folder, or for too many.
[[nodiscard]] Expected<ScratchPlan> plan_scratch(const PolicySpec& policy,
                                                 const std::vector<WantedFolder>& wanted,
                                                 Bytes shm);

}  // namespace mayfly::container
