#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "container/clean_path.hpp"

/// These functions work on clean paths in a sandbox, as text.
namespace mayfly::container {

[[nodiscard]] inline std::string parent_of(const std::string& path) {
  return std::filesystem::path(path).parent_path();
}

[[nodiscard]] inline std::string path_below(const std::string& folder, std::string_view relative) {
  return clean_path(folder + "/" + std::string(relative));
}

}  // namespace mayfly::container
