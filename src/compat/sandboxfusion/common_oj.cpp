#include "compat/sandboxfusion/common_oj.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "base/text.hpp"
#include "grading/compare.hpp"
#include "request/names.hpp"

namespace mayfly::compat::sandboxfusion {
namespace {

constexpr std::string_view fence = "```";

std::string usual_name(std::string_view language) {
  std::string name = to_lower(trim(language));
  const auto alias = language_aliases().find(name);
  return alias == language_aliases().end() ? name : alias->second;
}

// Returns where the next line starts that has only white space before a fence.
std::size_t find_closing_line(std::string_view text) {
  for (std::size_t at = text.find(fence); at != std::string_view::npos;
       at = text.find(fence, at + 1)) {
    const std::size_t before =
        at == 0 ? std::string_view::npos : text.find_last_not_of(" \t", at - 1);
    if (before == std::string_view::npos) return 0;
    if (text[before] == '\n') return before + 1;
  }
  return std::string_view::npos;
}

bool line_matches(std::string_view expected, std::string_view actual) {
  if (to_lower(trim(expected)) == to_lower(trim(actual))) return true;
  const std::optional<double> expected_number = grading::parse_number(trim(expected));
  const std::optional<double> actual_number = grading::parse_number(trim(actual));
  if (!expected_number || !actual_number) return false;
  const double scale = std::max(std::abs(*expected_number), 1e-10);
  return std::abs(*actual_number - *expected_number) / scale < 1e-5;
}

}  // namespace

std::string extract_code(std::string_view completion, std::string_view language) {
  std::optional<std::string_view> first_block;
  std::string_view rest = completion;
  while (true) {
    const std::size_t opening = rest.find(fence);
    const std::size_t line_end = rest.find('\n', opening);
    if (line_end == std::string_view::npos) return std::string(first_block.value_or(completion));
    const std::size_t label_start = opening + fence.size();
    const std::string_view label = rest.substr(label_start, line_end - label_start);
    rest.remove_prefix(line_end + 1);

    const std::size_t closing = find_closing_line(rest);
    if (closing == std::string_view::npos) return std::string(first_block.value_or(rest));
    // The last line break belongs to the fence.
    const std::string_view block = rest.substr(0, closing == 0 ? 0 : closing - 1);
    if (usual_name(label) == usual_name(language)) return std::string(block);
    if (!first_block) first_block = block;
    rest.remove_prefix(rest.find(fence, closing) + fence.size());
  }
}

bool output_matches(std::string_view expected, std::string_view actual) {
  return std::ranges::equal(split(trim(expected), '\n'), split(trim(actual), '\n'), line_matches);
}

}  // namespace mayfly::compat::sandboxfusion
