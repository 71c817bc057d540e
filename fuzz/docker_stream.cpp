#include "backend/docker/chunks.hpp"
#include "base/units.hpp"
#include "targets.hpp"

namespace mayfly::fuzz {

void docker_stream(std::string_view bytes) {
  const auto read = [&](std::size_t step) {
    docker::Chunks chunks;
    std::string output;
    for (std::size_t at = 0; at < bytes.size(); at += step)
      chunks.take(bytes.substr(at, step), output);
    require(chunks.errors().size() <= kib, "little of stderr is kept");
    return std::pair(output, chunks.errors());
  };
  require(read(1) == read(bytes.size()) && read(7) == read(bytes.size()),
          "how it is cut does not matter");
}

}  // namespace mayfly::fuzz
