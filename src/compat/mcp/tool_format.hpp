#pragma once

#include <string>

#include "base/json.hpp"
#include "mayfly/policy.hpp"
#include "mayfly/result.hpp"
#include "mayfly/session.hpp"

// What a model reads of the tool `run_code`.
namespace mayfly::compat::mcp {

constexpr const char* tool_name = "run_code";

/// The tool's entry in tools/list. It tells the model the policy's limits.
[[nodiscard]] Json tool_description(const Policy& policy, const SessionOptions& sessions);

/// What a result says of the session that it ran in.
struct SessionNote {
  std::string name{};
  /// Whether the call named a session that did not exist, and so found none of its state.
  bool is_unexpectedly_new = false;
};

/// The result of tools/call, cut to a size that fits a model's context.
[[nodiscard]] Json tool_result(const Result& result, const SessionNote& session = {});
[[nodiscard]] Json tool_error(const Error& error);

}  // namespace mayfly::compat::mcp
