#pragma once

#include <vector>

#include "mayfly/session.hpp"
#include "sandbox/sandbox.hpp"

namespace mayfly {

/// What came of a request about a session's files.
struct Accessed {
  std::string content;
  std::vector<FileInfo> entries;
};

/// Sends the request after whatever is queued, and waits for its answer. Where the supervisor
/// fails or lies, the sandbox is no longer `finished`.
[[nodiscard]] Expected<Accessed> access_files(Sandbox& sandbox, const wire::Access& access,
                                              const std::stop_token& stop);

}  // namespace mayfly
