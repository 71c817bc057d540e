#pragma once

#include <algorithm>
#include <cstddef>
#include <thread>

namespace mayfly {

/// Returns how many sandboxes a backend launches at once. More launches would only stretch each of
/// them towards its deadline.
[[nodiscard]] inline std::size_t max_concurrent_launches() {
  return std::max(8U, 2 * std::thread::hardware_concurrency());
}

}  // namespace mayfly
