#include "backend/docker/tar.hpp"

#include <fmt/core.h>

namespace mayfly::docker {

void append_entry(std::string& tar, std::string_view name, std::string_view content) {
  constexpr std::size_t block = 512;
  std::string header(block, '\0');
  const auto set = [&](std::size_t at, std::string_view text) {
    header.replace(at, text.size(), text);
  };
  set(0, name);
  set(100, "0000755");
  set(124, fmt::format("{:011o}", content.size()));
  set(148, "        ");
  set(156, name.ends_with('/') ? "5" : "0");
  set(257, "ustar");
  set(263, "00");
  unsigned sum = 0;
  for (const unsigned char byte : header) sum += byte;
  set(148, fmt::format("{:06o}", sum) + '\0');
  tar.append(header).append(content).append((block - content.size() % block) % block, '\0');
}

}  // namespace mayfly::docker
