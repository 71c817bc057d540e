#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "mayfly/error.hpp"

namespace mayfly::server::e2b {

struct Part {
  std::string filename;
  std::string_view content;  ///< A part of the body.
};

/// The parts named "file" of a multipart/form-data body (RFC 7578), at most 1,000.
[[nodiscard]] Expected<std::vector<Part>> file_parts(std::string_view content_type,
                                                     std::string_view body);

}  // namespace mayfly::server::e2b
