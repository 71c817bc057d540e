#include "service/open_session.hpp"

#include "runner/session_parts.hpp"

namespace mayfly::service {

void OpenSession::close_because(const std::string& reason) {
  SessionParts::of(session_).sandbox.end(reason);
}

}  // namespace mayfly::service
