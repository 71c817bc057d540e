#pragma once

#include "base/json.hpp"
#include "mayfly/error.hpp"
#include "mayfly/process.hpp"

/// The JSON forms of a session's processes. The read_ functions fail with "invalid_request".
namespace mayfly {

[[nodiscard]] Expected<ProcessRequest> read_process_request(Json body);
/// Reads {"rows": 24, "columns": 80}.
[[nodiscard]] Expected<Terminal> read_terminal_size(Json body);
/// Reads {"signal": "SIGTERM"}, where a number can stand for the name.
[[nodiscard]] Expected<int> read_signal_request(Json body);

[[nodiscard]] Json process_json(const ProcessInfo& process);

}  // namespace mayfly
