#pragma once

#include <chrono>
#include <cstdint>

#include "base/time.hpp"

namespace mayfly::local {

/// The copies of a template share its hash seed and address layout, so it is replaced after these.
constexpr std::int64_t max_copies = 10'000;
constexpr std::chrono::minutes max_template_age{30};

[[nodiscard]] inline bool is_spent(std::int64_t copies, Clock::duration age) {
  return copies >= max_copies || age >= max_template_age;
}

}  // namespace mayfly::local
