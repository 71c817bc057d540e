#pragma once

#include <span>
#include <string_view>

namespace mayfly {

/// A file that the build put into the program; see mayfly_embed in cmake/Layers.cmake.
struct EmbeddedFile {
  std::string_view name;
  std::string_view content;
  std::string_view sha256;
};

using EmbeddedFiles = std::span<const EmbeddedFile>;

}  // namespace mayfly
