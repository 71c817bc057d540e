#pragma once

#include <string>
#include <vector>

#include "plan/sandbox_spec.hpp"

/// These functions tell where a path lies among a sandbox's scratch folders. The path must be
/// absolute and normal.
namespace mayfly {

/// Whether the path is a scratch folder, or is below one.
[[nodiscard]] bool is_in_scratch(const std::string& path,
                                 const std::vector<ScratchFolder>& scratch);

/// Whether the path is below a scratch folder, which then hides what the image has there. A scratch
/// folder is not below itself.
[[nodiscard]] bool is_below_scratch(const std::string& path,
                                    const std::vector<ScratchFolder>& scratch);

/// Whether the path is a scratch folder, or a folder above one.
[[nodiscard]] bool leads_to_scratch(const std::string& path,
                                    const std::vector<ScratchFolder>& scratch);

}  // namespace mayfly
