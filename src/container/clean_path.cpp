#include "container/clean_path.hpp"

#include <vector>

#include "base/text.hpp"

namespace mayfly::container {

std::string clean_path(std::string_view path) {
  std::vector<std::string> parts;
  for (const std::string_view part : split(path, '/')) {
    if (part == "..") {
      if (!parts.empty()) parts.pop_back();
    } else if (!part.empty() && part != ".") {
      parts.emplace_back(part);
    }
  }
  return "/" + join(parts, "/");
}

}  // namespace mayfly::container
