// The code interpreter: /execute and /contexts.

#include <fmt/core.h>

#include <functional>
#include <utility>

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "compat/e2b/events.hpp"
#include "compat/e2b/routes.hpp"
#include "compat/reader.hpp"
#include "http/run_stream.hpp"
#include "request/names.hpp"

namespace mayfly::compat::e2b {
namespace {

using Context = SandboxState::Context;

constexpr std::size_t max_contexts = 64;

Failure no_such_context(const std::string& id) {
  return fail("not_found", fmt::format("the context {} was not found", quote(id)), "");
}

// Counts one more execution in a context, and returns the context as it then is.
Expected<Context> count_execution(SandboxState& state, const std::string& id) {
  const std::lock_guard lock(state.mutex);
  const auto found = state.contexts.find(id);
  if (found == state.contexts.end()) return no_such_context(id);
  ++found->second.executions;
  return found->second;
}

Expected<Response> execute(Service& service, Exchange& exchange, const Sandbox& sandbox) {
  const auto body = take_object(exchange);
  if (!body) return failure(body);
  Reader reader(*body);
  Request request{.env = reader.text_map("env_vars"), .network = sandbox.state->network};
  request.code = reader.required_text("code");
  request.language = reader.text("language");
  request.context = reader.has("context_id") ? reader.text("context_id") : default_context;
  if (const auto read = reader.outcome(); !read) return failure(read);

  const auto context = count_execution(*sandbox.state, request.context);
  if (!context) return failure(context);
  const std::string language = find_language(sandbox.session->policy(), request.language);
  // These contexts are Python's. In any other language, each execution is a program of its own.
  if (language != "python") request.context.clear();
  if (language == "bash") {
    request.code = script_in_folder(context->directory, request.code);
  } else {
    request.directory = context->directory;
  }

  auto ticket = service.admit_run(*exchange.caller, std::move(request), sandbox.session,
                                  service::WhenBusy::wait);
  if (!ticket) {
    // The JavaScript client hides the body of every error but 404 and 502, so this goes as a 200.
    return Response{.content_type = events_type,
                    .body = error_event("PolicyError", error_text(ticket.error()))};
  }
  const auto events = std::make_shared<RunEvents>();
  return http::stream_run(
      exchange, std::move(*ticket),
      {.content_type = events_type,
       .opening = count_event(context->executions),
       .format_output = http::in_whole_characters(std::bind_front(&RunEvents::on_output, events)),
       .format_end = std::bind_front(&RunEvents::on_end, events)});
}

Json context_json(const std::string& id, const Context& context) {
  return {{"id", id}, {"language", "python"}, {"cwd", context.directory}};
}

Expected<Response> create_context(Service& /*service*/, Exchange& exchange,
                                  const Sandbox& sandbox) {
  const auto body = take_object(exchange);
  if (!body) return failure(body);
  Reader reader(*body);
  const Context context{.directory = absolute_path(reader.text("cwd"))};
  if (!is_sandbox_path(context.directory)) reader.reject("cwd", "is malformed, or too long");
  const std::string language = reader.text("language");
  if (const auto read = reader.outcome(); !read) return failure(read);
  if (find_language(sandbox.session->policy(), language) != "python")
    return unsupported("contexts in " + quote(language) + ": only Python keeps its variables");

  const std::lock_guard lock(sandbox.state->mutex);
  auto& contexts = sandbox.state->contexts;
  if (contexts.size() >= max_contexts) {
    return fail("invalid_request", fmt::format("the sandbox has its {} contexts", max_contexts),
                "Remove one.");
  }
  const std::string id = random_hex(16);
  contexts[id] = context;
  return json_reply(context_json(id, context));
}

Expected<Response> list_contexts(Service& /*service*/, Exchange& /*exchange*/,
                                 const Sandbox& sandbox) {
  Json list = Json::array();
  const std::lock_guard lock(sandbox.state->mutex);
  for (const auto& [id, context] : sandbox.state->contexts)
    list.push_back(context_json(id, context));
  return json_reply(list);
}

Expected<Response> restart_context(Service& /*service*/, Exchange& exchange,
                                   const Sandbox& sandbox) {
  const std::string& id = exchange.parameters.at(0);
  const std::lock_guard lock(sandbox.state->mutex);
  const auto found = sandbox.state->contexts.find(id);
  if (found == sandbox.state->contexts.end()) return no_such_context(id);
  sandbox.session->forget_context(id);
  found->second.executions = 0;
  return json_reply(nullptr);
}

// The default context cannot be removed, so it is only restarted.
Expected<Response> remove_context(Service& service, Exchange& exchange, const Sandbox& sandbox) {
  auto restarted = restart_context(service, exchange, sandbox);
  const std::string& id = exchange.parameters.at(0);
  const std::lock_guard lock(sandbox.state->mutex);
  if (id != default_context) sandbox.state->contexts.erase(id);
  return restarted;
}

}  // namespace

std::vector<SandboxRoute> code_routes() {
  return {{"POST", "/execute", execute},
          {"POST", "/contexts", create_context},
          {"GET", "/contexts", list_contexts},
          {"DELETE", "/contexts/{}", remove_context},
          {"POST", "/contexts/{}/restart", restart_context}};
}

}  // namespace mayfly::compat::e2b
