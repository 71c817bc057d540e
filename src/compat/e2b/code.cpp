// The code interpreter: /execute and /contexts.

#include <fmt/core.h>

#include <functional>
#include <tuple>
#include <utility>

#include "base/text.hpp"
#include "compat/e2b/events.hpp"
#include "compat/e2b/routes.hpp"
#include "compat/reader.hpp"
#include "http/run_stream.hpp"
#include "request/names.hpp"

namespace mayfly::compat::e2b {
namespace {

// Gives the policy's name for a language, or "typescript", which runs in JavaScript's Node.js.
Expected<std::string> find_context_language(const Policy& policy, const std::string& asked) {
  const std::string name = to_lower(trim(asked));
  std::string language = find_language(policy, name);
  if (!language.empty()) return language;
  if (is_one_of(name, "ts typescript")) {
    if (!find_language(policy, "typescript").empty()) return "typescript";
    if (!find_language(policy, "javascript").empty()) return "typescript";
  }
  return fail("invalid_request",
              fmt::format("the policy {} has no language {}", quote(policy.name()), quote(asked)),
              fmt::format("Use one of {}, or add it to the policy.", join(policy.languages())));
}

// E2B's sandboxes start with a default context for Python and one for JavaScript.
Contexts& contexts_of(const Sandbox& sandbox) {
  Contexts& contexts = sandbox.state->contexts;
  for (const char* language : {"python", "javascript"}) {
    if (find_language(sandbox.session->policy(), language).empty()) continue;
    // These are the first two, so there is room for them.
    std::ignore = contexts.default_for(language);
  }
  return contexts;
}

Expected<std::string> choose_context(const Sandbox& sandbox, const std::string& id,
                                     const std::string& asked_language) {
  if (!id.empty() && !asked_language.empty()) {
    return fail("invalid_request", "both context_id and language are given",
                "Leave the language out: a context has its own.");
  }
  if (!id.empty()) return id;
  const auto language = find_context_language(sandbox.session->policy(), asked_language);
  if (!language) return failure(language);
  return contexts_of(sandbox).default_for(*language);
}

// docs/sessions.md explains the two variables.
void direct_to_context(Request& request, const Context& context, const Policy& policy) {
  request.context = context.id;
  request.directory = context.directory;
  request.language = context.language;
  if (context.language == "python") request.env["MAYFLY_RESULT_FORMS"] = "all";
  if (context.language == "typescript" && find_language(policy, context.language).empty()) {
    request.language = "javascript";
    request.env["MAYFLY_SYNTAX"] = "typescript";
  }
}

// The JavaScript client hides the body of every error but 404 and 502, so this goes as a 200.
Response refusal_as_event(const Error& error) {
  return {.content_type = events_type, .body = error_event("PolicyError", error_text(error))};
}

Expected<Response> stream_execution(Exchange& exchange, service::RunTicket ticket, int count) {
  const auto events = std::make_shared<RunEvents>();
  auto response = http::stream_run(
      exchange, std::move(ticket),
      {.content_type = events_type,
       .opening = count_event(count),
       .format_output = http::in_whole_characters(std::bind_front(&RunEvents::on_output, events)),
       .format_end = std::bind_front(&RunEvents::on_end, events)});
  // A reply that breaks off makes the clients ask whether the sandbox is gone, and say so.
  if (response) response->ends_with_cut = std::bind_front(&RunEvents::was_cut_short, events);
  return response;
}

Expected<Response> execute(Service& service, Exchange& exchange, const Sandbox& sandbox) {
  const auto body = take_object(exchange);
  if (!body) return failure(body);
  Reader reader(*body);
  Request request{.env = reader.text_map("env_vars"), .network = sandbox.state->network};
  request.code = reader.required_text("code");
  const std::string language = reader.text("language");
  const std::string context_id = reader.text("context_id");
  if (const auto read = reader.outcome(); !read) return failure(read);

  const auto id = choose_context(sandbox, context_id, language);
  if (!id) return refusal_as_event(id.error());
  const auto context = contexts_of(sandbox).count_execution(*id);
  if (!context) return failure(context);
  direct_to_context(request, *context, sandbox.session->policy());

  auto ticket = service.admit_run(*exchange.caller, std::move(request), sandbox.session,
                                  service::WhenBusy::wait);
  if (ticket) return stream_execution(exchange, std::move(*ticket), context->executions);
  if (ticket.error().code == "session_ended") return failure(ticket);
  return refusal_as_event(ticket.error());
}

Json context_json(const Context& context) {
  return {{"id", context.id}, {"language", context.language}, {"cwd", context.directory}};
}

Expected<Response> create_context(Service& /*service*/, Exchange& exchange,
                                  const Sandbox& sandbox) {
  const auto body = take_object(exchange);
  if (!body) return failure(body);
  Reader reader(*body);
  const std::string directory = absolute_path(reader.text("cwd"));
  if (!is_sandbox_path(directory)) reader.reject("cwd", "is malformed, or too long");
  const std::string asked_language = reader.text("language");
  if (const auto read = reader.outcome(); !read) return failure(read);

  const auto language = find_context_language(sandbox.session->policy(), asked_language);
  if (!language) return failure(language);
  const auto context = contexts_of(sandbox).create(*language, directory);
  if (!context) return failure(context);
  return json_reply(context_json(*context));
}

Expected<Response> list_contexts(Service& /*service*/, Exchange& /*exchange*/,
                                 const Sandbox& sandbox) {
  Json list = Json::array();
  for (const Context& context : contexts_of(sandbox).list()) list.push_back(context_json(context));
  return json_reply(list);
}

Expected<Response> restart_context(Service& /*service*/, Exchange& exchange,
                                   const Sandbox& sandbox) {
  const std::string& id = exchange.parameters.at(0);
  const auto restarted = contexts_of(sandbox).restart(id);
  if (!restarted) return failure(restarted);
  sandbox.session->forget_context(id);
  return json_reply(nullptr);
}

// A default context cannot be removed, so it is only restarted.
Expected<Response> remove_context(Service& service, Exchange& exchange, const Sandbox& sandbox) {
  auto restarted = restart_context(service, exchange, sandbox);
  contexts_of(sandbox).remove(exchange.parameters.at(0));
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
