#include "http/native_routes.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <functional>
#include <map>
#include <utility>

#include "base/json.hpp"
#include "base/text.hpp"
#include "http/body.hpp"
#include "http/process_routes.hpp"
#include "http/run_stream.hpp"
#include "http/server_sent_events.hpp"
#include "http/tool_routes.hpp"
#include "request/cpu_time.hpp"
#include "request/names.hpp"

namespace mayfly::http {
namespace {

using service::FileTicket;
using service::Service;
using service::SessionHandle;

constexpr std::size_t max_session_values = 100;
constexpr int max_list_depth = 1000;

std::string text_event(Stream stream, const std::string& text) {
  return output_event(stream, {{"text", text}});
}

std::string last_event(const Expected<Result>& result) {
  if (!result) return server_sent_event("error", to_json(result.error()));
  return server_sent_event("result", to_json(*result));
}

// Runs a request, in the session if there is one, and replies with its result or its events.
Expected<Response> answer_run(Service& service, Exchange& exchange, Request request,
                              const SessionHandle& session) {
  StreamFormat format{.content_type = event_stream_type,
                      .format_output = in_whole_characters(text_event),
                      .format_end = last_event};
  if (wants_events(exchange)) {
    const auto send_event = [queue = format.queue](const std::string& json) {
      queue->push_event(server_sent_event("tool_call", json));
    };
    forward_tool_calls(service, exchange.key(), request, send_event);
  }
  service::Caller& caller = *exchange.caller;
  auto ticket =
      session ? service.admit_run(caller, std::move(request), session, service::WhenBusy::refuse)
              : service.admit_run(caller, std::move(request));
  if (!ticket) return failure(ticket);
  if (wants_events(exchange)) return stream_run(exchange, std::move(*ticket), std::move(format));
  const auto result = std::move(*ticket).run();
  if (!result) return failure(result);
  return Response{.body = to_json(*result)};
}

Expected<Request> take_request(Exchange& exchange) {
  const auto text = decode_json_text(take_body(exchange));
  if (!text) return failure(text);
  return parse_request(*text);
}

Expected<GradeRequest> take_grade_request(Exchange& exchange) {
  const auto text = decode_json_text(take_body(exchange));
  if (!text) return failure(text);
  return parse_grade_request(*text);
}

Expected<void> check_cpu_time(Service& service, const Exchange& exchange, const Request& request) {
  const auto policy = service.find_policy(exchange.key(), request.policy);
  // Admission refuses a policy that the key may not use, and logs the request with that refusal.
  if (!policy) return {};
  return check_cpu_time_is_reachable(request, *policy);
}

Expected<Response> run(Service& service, Exchange& exchange) {
  auto request = take_request(exchange);
  if (!request) return failure(request);
  const auto reachable = check_cpu_time(service, exchange, *request);
  if (!reachable) return failure(reachable);
  return answer_run(service, exchange, std::move(*request), nullptr);
}

Expected<Response> grade(Service& service, Exchange& exchange) {
  auto request = take_grade_request(exchange);
  if (!request) return failure(request);
  const auto reachable = check_cpu_time(service, exchange, request->solution);
  if (!reachable) return failure(reachable);
  auto ticket = service.admit_grade(*exchange.caller, std::move(*request));
  if (!ticket) return failure(ticket);
  const auto graded = std::move(*ticket).grade();
  if (!graded) return failure(graded);
  return Response{.body = to_json(*graded)};
}

Expected<Response> list_policies(Service& service, Exchange& exchange) {
  Json list = Json::array();
  for (const service::OfferedPolicy& offered : service.policies_for(exchange.key())) {
    list.push_back({{"name", offered.policy.name()},
                    {"languages", offered.policy.languages()},
                    {"timeout_ms", offered.policy.timeout().count()},
                    {"memory_bytes", offered.policy.memory_bytes()},
                    {"pool_ready", offered.pooled}});
  }
  return json_reply({{"policies", std::move(list)}});
}

Failure invalid_session_body(const std::string& why) {
  return fail("invalid_request", why,
              "Send an object with any of policy, language and end_user, as strings, and restart, "
              "as true or false.");
}

Expected<Response> open_session(Service& service, Exchange& exchange) {
  if (exchange.body.empty()) exchange.body = "{}";
  const auto body = take_json(exchange, max_session_values);
  if (!body) return failure(body);
  if (!body->is_object()) return invalid_session_body("the body is not a JSON object");

  SessionOptions options = service.session_defaults();
  std::string policy;
  const std::map<std::string, std::string*> targets{
      {"policy", &policy}, {"language", &options.language}, {"end_user", &options.end_user}};
  for (const auto& item : body->items()) {
    if (item.key() == "restart") {
      if (!item.value().is_boolean() && !item.value().is_null())
        return invalid_session_body("restart is not true or false");
      options.restart = item.value() == true;
      continue;
    }
    if (!targets.contains(item.key()))
      return invalid_session_body("the body has the unknown field " + quote(item.key()));
    if (!item.value().is_string() && !item.value().is_null())
      return invalid_session_body(item.key() + " is not a string");
    *targets.at(item.key()) = text_of(item.value());
  }

  const auto session = service.open_session(*exchange.caller, policy, options);
  if (!session) return failure(session);
  const std::string& id = (*session)->id();
  Response response = json_reply({{"id", id}}, 201);
  response.headers["Location"] = "/v1/sessions/" + id;
  return response;
}

Expected<Response> list_sessions(Service& service, Exchange& exchange) {
  Json list = Json::array();
  for (const SessionHandle& session : service.sessions_of(exchange.key())) {
    const auto age = std::chrono::floor<Millis>(Clock::now() - session->opened_at());
    list.push_back({{"id", session->id()},
                    {"policy", session->policy().name()},
                    {"language", find_language(session->policy(), session->language())},
                    {"end_user", session->end_user()},
                    {"restart", session->restarts()},
                    {"age_ms", age.count()}});
  }
  return json_reply({{"sessions", std::move(list)}});
}

Expected<Response> close_session(Service& /*service*/, Exchange& /*exchange*/,
                                 const SessionHandle& session) {
  session->close();
  return no_content();
}

Expected<Response> run_in_session(Service& service, Exchange& exchange,
                                  const SessionHandle& session) {
  auto request = take_request(exchange);
  if (!request) return failure(request);
  const auto reachable = check_cpu_time_is_reachable(*request, session->policy());
  if (!reachable) return failure(reachable);
  return answer_run(service, exchange, std::move(*request), session);
}

Json file_entry(const FileInfo& file) {
  if (S_ISREG(file.mode)) return {{"path", file.path}, {"type", "file"}, {"size", file.size}};
  return {{"path", file.path}, {"type", S_ISDIR(file.mode) ? "folder" : "other"}, {"size", 0}};
}

Expected<Response> list_files(Service& service, Exchange& exchange, const SessionHandle& session) {
  auto ticket = service.admit_file_call(*exchange.caller, session);
  if (!ticket) return failure(ticket);
  const auto files = ticket->list("", max_list_depth);
  if (!files) return failure(files);
  Json list = Json::array();
  for (const FileInfo& file : *files) list.push_back(file_entry(file));
  return json_reply({{"files", std::move(list)}});
}

const std::string& file_path(const Exchange& exchange) { return exchange.parameters.at(1); }

// Admits a call about the file that the request's path names.
Expected<FileTicket> admit_for_path(Service& service, Exchange& exchange,
                                    const SessionHandle& session) {
  const std::string& path = file_path(exchange);
  if (!is_workspace_path(path)) {
    return fail("invalid_request",
                fmt::format("the path {} is not inside the workspace", quote(path)),
                "Use a relative path such as in/a.csv, with no '.' or '..' part.");
  }
  return service.admit_file_call(*exchange.caller, session);
}

Expected<Response> get_file(Service& service, Exchange& exchange, const SessionHandle& session) {
  if (file_path(exchange).empty()) return list_files(service, exchange, session);
  auto ticket = admit_for_path(service, exchange, session);
  if (!ticket) return failure(ticket);
  auto bytes = ticket->read(file_path(exchange));
  if (!bytes) return failure(bytes);
  return download(std::move(*bytes));
}

Expected<Response> put_file(Service& service, Exchange& exchange, const SessionHandle& session) {
  auto ticket = admit_for_path(service, exchange, session);
  if (!ticket) return failure(ticket);
  const auto written = ticket->write({.path = file_path(exchange), .content = take_body(exchange)});
  if (!written) return failure(written);
  return no_content();
}

Expected<Response> remove_file(Service& service, Exchange& exchange, const SessionHandle& session) {
  auto ticket = admit_for_path(service, exchange, session);
  if (!ticket) return failure(ticket);
  const auto removed = ticket->remove(file_path(exchange));
  if (!removed) return failure(removed);
  return no_content();
}

using SessionAnswer = Expected<Response> (*)(Service&, Exchange&, const SessionHandle&);

// Finds the session that the path names, and passes it to the route's answer.
Expected<Response> answer_in_session(Service& service, SessionAnswer answer, Exchange& exchange) {
  const auto session = service.find_session(exchange.key(), exchange.parameters.at(0));
  if (!session) return failure(session);
  return answer(service, exchange, *session);
}

}  // namespace

Protocol native_protocol(Service& service) {
  using Body = Route::Body;
  const auto with_service = [&](auto answer) { return std::bind_front(answer, std::ref(service)); };
  const auto in_session = [&](SessionAnswer answer) {
    return std::bind_front(answer_in_session, std::ref(service), answer);
  };
  std::vector<Route> routes{
      {"POST", "/v1/runs", Body::json, with_service(run)},
      {.method = "POST",
       .pattern = "/v1/runs/{}/tool-results",
       .body = Body::json,
       .answer = with_service(take_tool_result),
       .serves_running_work = true},
      {"POST", "/v1/grades", Body::json, with_service(grade)},
      {"GET", "/v1/policies", Body::none, with_service(list_policies)},
      {"POST", "/v1/sessions", Body::json, with_service(open_session)},
      {"GET", "/v1/sessions", Body::none, with_service(list_sessions)},
      {"DELETE", "/v1/sessions/{}", Body::none, in_session(close_session)},
      {"POST", "/v1/sessions/{}/runs", Body::json, in_session(run_in_session)},
      {"GET", "/v1/sessions/{}/files", Body::none, in_session(list_files)},
      {"GET", "/v1/sessions/{}/files/{*}", Body::none, in_session(get_file)},
      {"PUT", "/v1/sessions/{}/files/{*}", Body::any, in_session(put_file)},
      {"DELETE", "/v1/sessions/{}/files/{*}", Body::none, in_session(remove_file)},
  };
  for (Route& route : process_routes(service)) routes.push_back(std::move(route));
  return {.routes = std::move(routes)};
}

}  // namespace mayfly::http
