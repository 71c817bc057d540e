#pragma once

#include <string>
#include <string_view>

namespace mayfly::docker {

/// One POSIX ustar entry, owned by root. A name that ends in "/" is a folder.
void append_entry(std::string& tar, std::string_view name, std::string_view content);
[[nodiscard]] inline std::string finish_tar(std::string tar) {
  return std::move(tar.append(1024, '\0'));
}

}  // namespace mayfly::docker
