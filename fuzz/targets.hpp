#pragma once

#include <map>
#include <string>
#include <string_view>

namespace mayfly::fuzz {

/// Gives bytes to one parser, and throws if what comes out breaks a rule that callers rely on.
using Target = void (*)(std::string_view bytes);

/// By name. fuzz/inputs/NAME has each one's seeds and past findings.
[[nodiscard]] const std::map<std::string, Target>& targets();

}  // namespace mayfly::fuzz
