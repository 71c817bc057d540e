#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "mayfly/finding.hpp"
#include "mayfly/output.hpp"
#include "mayfly/result.hpp"

namespace mayfly {

/// The size of a process's terminal, in characters. Each is from 1 to 65,535.
struct Terminal {
  int rows = 24;
  int columns = 80;
};

/// A program to start in a session. Only `command` is required; docs/processes.md has the limits.
struct ProcessRequest {
  /// The program and its arguments. No shell reads them.
  std::vector<std::string> command{};
  std::map<std::string, std::string> env{};  ///< These come on top of the session's.
  std::string directory{};                   ///< It is relative to the workspace, or absolute.
  /// If true, stdin stays open for Session::write_stdin. A terminal's always does.
  bool open_stdin = false;
  /// If set, the three standard streams are one terminal, whose output comes as stdout.
  std::optional<Terminal> terminal{};
  /// The process is killed after this long. Without it, it may run until the session ends.
  std::optional<std::chrono::milliseconds> timeout{};
  /// False closes the policy's allowlist for the whole session, while this process runs.
  bool network = true;
};

/// What is known of a session's process at one moment.
struct ProcessInfo {
  int id = 0;  ///< It counts from 1 in each session, and is never used twice.
  /// Its process id inside the sandbox, as the sandbox reports it. 0 if it could not be started.
  int pid = 0;
  std::vector<std::string> command{};
  std::string directory{};
  bool has_terminal = false;
  /// It is empty while the process runs. These three then mean what they do in a Result.
  std::optional<Status> status{};
  std::optional<int> exit_code{};
  std::optional<int> signal{};
  /// How many bytes it has printed, on both streams together.
  std::int64_t output_size = 0;
  std::vector<Finding> findings{};
  std::vector<std::string> warnings{};
};

/// A piece of what a process has printed.
struct ProcessOutput {
  Stream stream = Stream::out;
  std::string bytes{};           ///< Empty if nothing came in time, and at the end.
  std::int64_t next_offset = 0;  ///< Where the next piece starts.
  /// It is set once the process has ended and nothing is left to read.
  std::optional<ProcessInfo> ended{};
};

}  // namespace mayfly
