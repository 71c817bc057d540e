#pragma once

#include "base/fd.hpp"
#include "wire/messages.hpp"

/// The supervisor's listening sockets. None of them, and none of their connections, ever blocks.
/// Each function returns an empty descriptor on failure.
namespace mayfly::supervisor {

/// Opens the abstract socket that python/_mayfly/report.py connects to. It has no file, and the
/// guest holds no descriptor for it, so a program that reports nothing never notices it.
[[nodiscard]] Fd listen_for_python();
/// Opens the abstract socket that the guest connects to for each tool call.
[[nodiscard]] Fd listen_for_tool_calls();
/// Opens the abstract socket on which a wire::OutputBuffer is offered.
[[nodiscard]] Fd listen_for_output_buffers();
[[nodiscard]] Fd listen_on_loopback(wire::Number port);
/// Accepts one waiting connection. The listener may be empty.
[[nodiscard]] Fd accept_from(const Fd& listener);

}  // namespace mayfly::supervisor
