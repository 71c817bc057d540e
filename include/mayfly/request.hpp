#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mayfly/error.hpp"

namespace mayfly {

/// A file in the workspace. The path is relative, with "/" between its parts; content is bytes.
struct File {
  std::string path{};
  std::string content{};
};

/// One program to run. Only `code` is needed; docs/requests.md has the limits.
struct Request {
  std::string code{};
  std::string language{};  ///< Empty means Python, or in a session its language.
  std::string stdin_data{};
  std::vector<std::string> args{};
  std::map<std::string, std::string> env{};
  std::vector<File> files{};
  std::optional<std::chrono::milliseconds> timeout{};  ///< At most the policy's, the default.
  std::string policy{};    ///< If set, it must be the name of the runner's policy.
  std::string end_user{};  ///< The app's own id for its user.
  std::string caller{};    ///< Who asks, as the host program established it. Never read from JSON.
  /// A descriptor that feeds the guest's stdin after `stdin_data`, as the guest reads. Not closed.
  std::optional<int> stdin_fd{};
  /// In a session: which set of Python variables to use. Each is made at its first use.
  std::string context{};
  /// In a session: the absolute path at which a program or a new context starts, if not the
  /// workspace. Never read from JSON.
  std::string directory{};
  /// These tighten the policy further, and are never read from JSON. A program that passes its CPU
  /// time has the status `timeout`; its children count once it has waited for them.
  std::optional<std::chrono::milliseconds> compile_timeout{};
  std::optional<std::chrono::milliseconds> cpu_time{};
  bool network = true;       ///< False closes the policy's allowlist.
  bool unwrap_fence = true;  ///< False for a grader, to which a Markdown fence is a wrong answer.
  /// A run whose peak memory passes this has the status `memory_limit`. At most the policy's limit,
  /// which is the one that stops a program. The compile step is not held to it.
  std::optional<std::int64_t> memory_bytes{};
};

/// Reads a request's JSON form. Wrong types and unknown or repeated fields are errors.
[[nodiscard]] Expected<Request> parse_request(std::string_view json);

}  // namespace mayfly
