#pragma once

#include "lint/rules.hpp"

namespace mayfly::linter {

/// Reports each way in which the container is given more than the baseline policy allows.
void check_baseline(const Container& container, const PolicySpec& baseline, const Report& report);

}  // namespace mayfly::linter
