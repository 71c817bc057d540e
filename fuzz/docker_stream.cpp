#include <string>
#include <utility>

#include "backend/docker/chunks.hpp"
#include "base/units.hpp"
#include "targets.hpp"

namespace mayfly::fuzz {
namespace {

// Returns the stream's stdout and stderr, when it arrives in pieces of the given size.
std::pair<std::string, std::string> read_in_pieces(std::string_view bytes, std::size_t size) {
  docker::Chunks chunks;
  std::string output;
  for (std::size_t offset = 0; offset < bytes.size(); offset += size) {
    chunks.take(bytes.substr(offset, size), output);
  }
  require(chunks.errors().size() <= kib, "little of stderr is kept");
  return {output, chunks.errors()};
}

}  // namespace

void docker_stream(std::string_view bytes) {
  const auto read_at_once = read_in_pieces(bytes, bytes.size());
  for (const std::size_t size : {1, 7}) {
    require(read_in_pieces(bytes, size) == read_at_once, "how it is cut does not matter");
  }
}

}  // namespace mayfly::fuzz
