#include "compat/mcp/tool.hpp"

#include <memory>
#include <utility>

#include "base/crypto.hpp"
#include "compat/mcp/tool_format.hpp"
#include "compat/reader.hpp"
#include "compat/translation.hpp"
#include "request/names.hpp"

namespace mayfly::compat::mcp {
namespace {

constexpr std::size_t max_session_name = 256;
// A call gives this name to have the server pick one.
constexpr std::string_view new_session = "new";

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

struct RunCodeTool::Arguments {
  Request request;
  std::string session;  // Empty for a run on its own.
  bool end_session = false;
};

Expected<Json> RunCodeTool::describe(const service::Key& key) {
  const auto policy = service_.default_policy(key);
  if (!policy) return failure(policy);
  return tool_description(*policy, service_.session_defaults());
}

Json RunCodeTool::call(const Client& client, const Json& arguments) {
  auto result = run(client, arguments);
  if (result) return std::move(*result);
  service_.record_failure(client.caller, result.error());
  return tool_error(result.error());
}

Expected<Json> RunCodeTool::run(const Client& client, const Json& json) {
  const auto policy = service_.default_policy(client.caller.key);
  if (!policy) return failure(policy);
  Reader reader(json);
  Arguments arguments{.request = {.code = reader.required_text("code"),
                                  .language = reader.text("language"),
                                  .policy = policy->name()},
                      .session = reader.text("session"),
                      .end_session = reader.flag("end_session").value_or(false)};
  if (arguments.session.size() > max_session_name)
    reader.reject("session", "must have at most 256 bytes");
  if (const auto read = reader.outcome(); !read) return failure(read);

  if (!arguments.session.empty()) return run_in_session(client, *policy, std::move(arguments));
  const auto result = service_.run(client.caller, std::move(arguments.request));
  if (!result) return failure(result);
  return tool_result(*result);
}

Expected<Json> RunCodeTool::run_in_session(const Client& client, const Policy& policy,
                                           Arguments arguments) {
  const bool server_picks_name = arguments.session == new_session;
  const std::string name = server_picks_name ? random_hex(12) : arguments.session;
  const auto named = find_or_open(client, policy, name, arguments.request.language);
  if (!named) return failure(named);

  auto ticket = service_.admit_run(client.caller, std::move(arguments.request), named->session,
                                   service::WhenBusy::wait);
  Expected<Result> result = ticket ? std::move(*ticket).run() : Expected<Result>(failure(ticket));
  if (!result) {
    // Only a result carries the name, so nobody could use or close this session.
    if (server_picks_name) named->session->close();
    return failure(result);
  }
  if (arguments.end_session) {
    named->session->close();
    result->session_alive = false;
  }
  return tool_result(*result,
                     {.name = name, .is_unexpectedly_new = named->is_new && !server_picks_name});
}

Expected<RunCodeTool::NamedSession> RunCodeTool::find_or_open(const Client& client,
                                                              const Policy& policy,
                                                              const std::string& name,
                                                              const std::string& language) {
  if (SessionHandle known = find(client, name)) return NamedSession{.session = std::move(known)};
  SessionOptions options = service_.session_defaults();
  options.language = session_language(policy, language);
  const auto opened = service_.open_session(client.caller, policy.name(), options);
  if (!opened) return failure(opened);

  const std::lock_guard lock(naming_);
  // Another call may have opened a session of this name in the meantime.
  if (SessionHandle known = find(client, name)) {
    (*opened)->close();
    return NamedSession{.session = std::move(known)};
  }
  (*opened)->attach(std::make_shared<SessionName>(client.scope, name));
  return NamedSession{.session = *opened, .is_new = true};
}

SessionHandle RunCodeTool::find(const Client& client, const std::string& name) {
  for (const SessionHandle& session : service_.sessions_of(client.caller.key)) {
    const auto named = session->attachment<SessionName>();
    if (named && named->scope == client.scope && named->name == name) return session;
  }
  return nullptr;
}

void RunCodeTool::close_sessions(const Client& client) {
  for (const SessionHandle& session : service_.sessions_of(client.caller.key)) {
    const auto named = session->attachment<SessionName>();
    if (named && named->scope == client.scope) session->close();
  }
}

}  // namespace mayfly::compat::mcp
