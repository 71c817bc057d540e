#pragma once

#include <string>

#include "base/fd.hpp"
#include "mayfly/request.hpp"

namespace mayfly::cli {

/// Opens the folder that `--out` names, making it if need be.
[[nodiscard]] Expected<Fd> open_out_folder(const std::string& path);

/// Saves a returned file below that folder. It follows no link, so nothing lands outside.
[[nodiscard]] Expected<void> save_file(const Fd& folder, const File& file);

}  // namespace mayfly::cli
