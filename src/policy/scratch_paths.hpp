#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace mayfly {

/// The limit on a policy's scratch folders beside the four standard ones.
constexpr std::size_t max_extra_scratch_folders = 16;
constexpr std::size_t max_scratch_path_size = 255;

/// Returns why the path cannot be an extra scratch folder, as a clause such as "it is not an
/// absolute path", or nothing if it can be one. It does not refuse /workspace, /home/user and /tmp,
/// which are scratch folders already.
[[nodiscard]] std::optional<std::string> scratch_path_problem(std::string_view path);

/// Tells whether the path is the folder or is below it. Both must be absolute and normal.
[[nodiscard]] bool is_at_or_below(std::string_view path, std::string_view folder);

}  // namespace mayfly
