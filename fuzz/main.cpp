// libFuzzer's entry point, for the target that MAYFLY_FUZZ_TARGET names.

#include <cstdint>

#include "base/files.hpp"
#include "targets.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const auto target = mayfly::fuzz::targets().at(mayfly::environment("MAYFLY_FUZZ_TARGET"));
  target({reinterpret_cast<const char*>(data), size});
  return 0;
}
