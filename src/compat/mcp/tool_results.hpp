#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/json.hpp"
#include "compat/mcp/resources.hpp"
#include "mayfly/result.hpp"

// The results of tools/call, cut to a size that fits a model's context.
namespace mayfly::compat::mcp {

/// What a result says of the session that it ran in.
struct SessionNote {
  std::string name{};
  /// Whether the call named a session that did not exist, and so found none of its state.
  bool is_unexpectedly_new = false;
};

[[nodiscard]] Json run_result(const Result& result, const SessionNote& session = {});
/// The part of a file that starts at the offset, which must not be past its end.
[[nodiscard]] Json file_part_result(const SessionFile& file, std::string_view bytes,
                                    std::size_t offset);
[[nodiscard]] Json tool_error(const Error& error);

}  // namespace mayfly::compat::mcp
