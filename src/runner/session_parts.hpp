#pragma once

#include "mayfly/session.hpp"
#include "runner/session_files.hpp"
#include "runner/session_processes.hpp"
#include "runner/session_sandbox.hpp"

namespace mayfly {

/// What a session is made of, for the service's calls that the public API does not have. The parts
/// live as long as the session.
struct SessionParts {
  [[nodiscard]] static SessionParts of(Session& session);

  SessionFiles& files;
  SessionSandbox& sandbox;
  SessionProcesses& processes;
};

}  // namespace mayfly
