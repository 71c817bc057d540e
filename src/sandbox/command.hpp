#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "mayfly/output.hpp"
#include "sandbox/files.hpp"
#include "wire/messages.hpp"

namespace mayfly {

/// Python code for the sandbox's kernel, which runs one cell at a time.
struct CellCommand {
  wire::Cell cell;
  std::string_view code;  ///< It must stay valid until exec has returned.
};

/// JavaScript for the Node.js of the context that the spawn names.
struct NodeCellCommand {
  wire::Spawn kernel;
  std::string cell;  ///< The JSON that supervisor/node/kernel.js reads.
};

/// A child of the sandbox's template, which runs the main file with the arguments in `settings`.
struct ForkCommand {};

/// All that Sandbox::exec needs to start a process.
struct Command {
  std::variant<wire::Spawn, CellCommand, NodeCellCommand, ForkCommand> program;
  wire::Begin settings{};
  /// These are put first, in the same write. If one of them fails, the process does not start.
  std::vector<Upload> files{};
  /// The start of its stdin. It is not copied, and must stay valid as long as the Process.
  std::string_view stdin_data{};
  /// Whether stdin stays open after that, until Process::close_stdin.
  bool keeps_stdin_open = false;
  /// An earlier step of the same run has executed the guest's code, which could forge a fault. So a
  /// fault counts as breaking the protocol, and a missing program gives exit code 127.
  bool follows_guest_code = false;
  /// If set, the sandbox ends itself at most this long after the process has started.
  std::optional<std::chrono::seconds> sandbox_lifetime{};
};

/// They are called on a thread that is inside a call of the Process, never two at once, and with no
/// lock held. While one of them runs, only this process's output waits.
struct Callbacks {
  OutputCallback on_output{};
  /// Gets the bytes of the records that supervisor/python/_mayfly/report.py writes.
  std::function<void(std::string_view)> on_report{};
  /// Gets the bytes of the guest's tool calls. Each is a connection's number and a text.
  std::function<void(std::string_view)> on_tool_calls{};
};

}  // namespace mayfly
