#pragma once

#include <string_view>

#include "container/config.hpp"
#include "mayfly/error.hpp"
#include "policy/spec.hpp"

/// These functions read the JSON bodies of the Docker Engine API, and do no I/O. They fail with
/// "forbidden" for what a sandbox never has, and with "invalid_json" or "invalid_request".
namespace mayfly::compat::docker {

/// Reads the body of POST /containers/create.
[[nodiscard]] Expected<container::Config> read_create_body(std::string_view body,
                                                           const PolicySpec& policy);

/// Reads the body of POST /containers/{id}/exec.
[[nodiscard]] Expected<container::ProcessConfig> read_exec_body(std::string_view body,
                                                                const PolicySpec& policy);

struct ExecStart {
  bool detach = false;
  bool terminal = false;  ///< If true, the client expects output without frames.
  container::TerminalSize terminal_size{};
};

/// Reads the body of POST /exec/{id}/start, which may be empty.
[[nodiscard]] Expected<ExecStart> read_exec_start_body(std::string_view body);

}  // namespace mayfly::compat::docker
