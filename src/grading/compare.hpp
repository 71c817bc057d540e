#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/json.hpp"
#include "mayfly/grade.hpp"

/// These functions hold an answer against the expected one, on the host.
namespace mayfly::grading {

/// Says where the output first differs, such as "line 3 differs". Gives nothing if it matches.
[[nodiscard]] std::optional<std::string> find_difference(std::string_view expected,
                                                         std::string_view actual,
                                                         Comparison comparison,
                                                         std::optional<double> tolerance);

[[nodiscard]] std::string_view without_trailing_space(std::string_view text);

/// Reads a token that is a finite decimal number and nothing else.
[[nodiscard]] std::optional<double> parse_number(std::string_view token);

/// Compares two values from parse_exact_json. 1 and 1.0 are equal, but 1 and true are not.
[[nodiscard]] bool values_match(const Json& expected, const Json& actual,
                                std::optional<double> tolerance);

}  // namespace mayfly::grading
