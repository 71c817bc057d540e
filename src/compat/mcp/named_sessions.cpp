#include "compat/mcp/named_sessions.hpp"

#include <fmt/core.h>

#include <memory>
#include <utility>

#include "base/text.hpp"
#include "compat/translation.hpp"
#include "request/names.hpp"

namespace mayfly::compat::mcp {
namespace {

struct SessionName : service::Attachment {
  SessionName(std::string its_scope, std::string its_name)
      : scope(std::move(its_scope)), name(std::move(its_name)) {}

  const std::string scope;
  const std::string name;
};

// A session that starts with a shell command should be able to keep Python's variables too.
std::string session_language(const Policy& policy, const std::string& first_language) {
  const bool has_python = !find_language(policy, "python").empty();
  return first_language == "bash" && has_python ? "python" : first_language;
}

}  // namespace

Expected<void> check_workspace_path(const std::string& path) {
  if (is_workspace_path(path) && is_utf8(path)) return {};
  return fail("invalid_request",
              fmt::format("the path {} is not inside the workspace", quote(path)),
              "Use a relative path such as in/a.csv, of at most 1024 bytes, with no '.' or '..' "
              "part.");
}

Expected<NamedSessions::Found> NamedSessions::find_or_open(const Client& client,
                                                           const Policy& policy,
                                                           const std::string& name,
                                                           const std::string& language) {
  if (SessionHandle known = find(client, name)) return Found{.session = std::move(known)};
  SessionOptions options = service_.session_defaults();
  options.language = session_language(policy, language);
  options.restart = true;
  const auto opened = service_.open_session(client.caller, policy.name(), options);
  if (!opened) return failure(opened);

  const std::lock_guard lock(naming_);
  // Another call may have opened a session of this name in the meantime.
  if (SessionHandle known = find(client, name)) {
    (*opened)->close();
    return Found{.session = std::move(known)};
  }
  (*opened)->attach(std::make_shared<SessionName>(client.scope, name));
  return Found{.session = *opened, .is_new = true};
}

Expected<std::string> NamedSessions::read_file(const Client& client, const std::string& name,
                                               const std::string& path) {
  if (const auto checked = check_workspace_path(path); !checked) return failure(checked);
  const SessionHandle session = find(client, name);
  if (!session) {
    return fail("session_ended",
                fmt::format("the session {} has ended, or was never opened", quote(name)),
                "Write the file again in a new session.");
  }
  auto ticket = service_.admit_file_call(client.caller, session);
  if (!ticket) return failure(ticket);
  return ticket->read(path);
}

void NamedSessions::close_all(const Client& client) {
  for (const SessionHandle& session : service_.sessions_of(client.caller.key)) {
    const auto named = session->attachment<SessionName>();
    if (named && named->scope == client.scope) session->close();
  }
}

SessionHandle NamedSessions::find(const Client& client, const std::string& name) {
  for (const SessionHandle& session : service_.sessions_of(client.caller.key)) {
    const auto named = session->attachment<SessionName>();
    if (named && named->scope == client.scope && named->name == name) return session;
  }
  return nullptr;
}

}  // namespace mayfly::compat::mcp
