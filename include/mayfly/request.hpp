#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mayfly/error.hpp"
#include "mayfly/tool.hpp"

namespace mayfly {

/// A file in the workspace. The path is relative, with "/" between its parts; content is bytes.
struct File {
  std::string path{};
  std::string content{};
};

/// One program to run. Only `code` is required; docs/requests.md has the limits.
struct Request {
  std::string code{};
  std::string language{};  ///< Empty means Python, or in a session its language.
  std::string stdin_data{};
  std::vector<std::string> args{};
  std::map<std::string, std::string> env{};
  std::vector<File> files{};
  /// Limits the wall time. It may be at most the policy's timeout, which is the default.
  std::optional<std::chrono::milliseconds> timeout{};
  std::string policy{};    ///< If set, it must be the name of the runner's policy.
  std::string end_user{};  ///< The app's own id for its user.
  /// Who is asking, as the host program established it. It is never read from JSON.
  std::string caller{};
  /// A descriptor that feeds the guest's stdin after `stdin_data`, as fast as the guest reads.
  /// mayfly does not close it.
  std::optional<int> stdin_fd{};
  /// In a session, this names the set of variables to use. A set is made at its first use. Without
  /// a name, Python uses its default set, and JavaScript and Bash keep no variables.
  std::string context{};
  /// In a session, this is the absolute path at which a program or a new context starts. Empty
  /// means the workspace. It is never read from JSON.
  std::string directory{};
  /// Limits the compile step. It may be at most the policy's compile timeout, which is the default.
  std::optional<std::chrono::milliseconds> compile_timeout{};
  /// A program that uses more CPU time than this gets the status `timeout`. Its children count once
  /// it has waited for them.
  std::optional<std::chrono::milliseconds> cpu_time{};
  /// False closes the policy's allowlist. True cannot open what the policy closes.
  bool network = true;
  /// If the code is one whole Markdown fence, the text inside it runs. A grader sets this to false,
  /// because there a fence is a wrong answer.
  bool unwrap_fence = true;
  /// A run whose peak memory passes this gets the status `memory_limit`. It may be at most the
  /// policy's limit, which is the one that stops a program. The compile step is not held to it.
  std::optional<std::int64_t> memory_bytes{};
  /// The functions of the host that the code may call. JSON gives their names and descriptions.
  std::vector<Tool> tools{};
};

/// Reads a request's JSON form. Wrong types and unknown or repeated fields are errors.
[[nodiscard]] Expected<Request> parse_request(std::string_view json);

}  // namespace mayfly
