#pragma once

#include <string>
#include <vector>

#include "base/units.hpp"
#include "mayfly/request.hpp"

namespace mayfly::cli {

/// Reads the files and folders that `--file` names. A path below the working directory keeps its
/// place in the workspace, and any other goes to the workspace's top. A folder is read without its
/// links and without the files in `left_out`, such as the one that is sent as the code.
///
/// Fails with "unreadable_file", or with "request_too_large" once the total passes `room`.
[[nodiscard]] Expected<std::vector<File>> read_request_files(
    const std::vector<std::string>& paths, const std::vector<std::string>& left_out, Bytes room);

}  // namespace mayfly::cli
