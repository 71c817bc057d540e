#pragma once

#include <cstdint>
#include <functional>
#include <stop_token>
#include <string>

#include "mayfly/error.hpp"

namespace mayfly {

/// One call of a tool by the guest's code.
struct ToolCall {
  std::string run{};      ///< The id that the run's result will have.
  std::int64_t call = 0;  ///< Counts the run's calls, from 1.
  std::string name{};
  /// A JSON object. The guest chose it, so check it as you would any untrusted input.
  std::string arguments{};
  /// It is requested once the answer is no longer wanted: the run has ended, or is about to.
  std::stop_token stop{};
};

/// A function of the host that Python and JavaScript code can call, as `tools.NAME(...)`.
/// docs/tools.md has the limits.
struct Tool {
  std::string name{};
  std::string description{};
  /// Returns the result as JSON text. The message of an error, or of an exception, is raised in the
  /// guest. Each call has a thread of its own, and several can be under way at once. The run
  /// returns only after all of them have, so a slow one should watch its stop token.
  std::function<Expected<std::string>(const ToolCall&)> function{};
};

}  // namespace mayfly
