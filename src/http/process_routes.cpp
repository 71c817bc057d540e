#include "http/process_routes.hpp"

#include <fmt/core.h>

#include <csignal>
#include <functional>
#include <memory>
#include <utility>

#include "base/crypto.hpp"
#include "http/body.hpp"
#include "http/process_stream.hpp"
#include "http/run_stream.hpp"
#include "http/server_sent_events.hpp"
#include "request/process_json.hpp"

namespace mayfly::http {
namespace {

using service::ProcessCall;
using service::ProcessTicket;
using service::Service;

constexpr std::size_t max_process_values = 10'000;

Expected<Response> start_process(Service& service, Exchange& exchange) {
  const auto session = service.find_session(exchange.key(), exchange.parameters.at(0));
  if (!session) return failure(session);
  const auto request = take_json(exchange, max_process_values).and_then(read_process_request);
  if (!request) return failure(request);
  const auto process = service.start_process(*exchange.caller, *session, *request);
  if (!process) return failure(process);
  Response response = json_reply(process_json(*process), 201);
  response.headers["Location"] =
      fmt::format("/v1/sessions/{}/processes/{}", (*session)->id(), process->id);
  return response;
}

Expected<ProcessTicket> admit_in_session(Service& service, Exchange& exchange, ProcessCall call) {
  const auto session = service.find_session(exchange.key(), exchange.parameters.at(0));
  if (!session) return failure(session);
  return service.admit_process_call(*exchange.caller, *session, call);
}

Expected<Response> list_processes(Service& service, Exchange& exchange) {
  auto ticket = admit_in_session(service, exchange, ProcessCall::listing);
  if (!ticket) return failure(ticket);
  const auto processes = ticket->list();
  if (!processes) return failure(processes);
  Json list = Json::array();
  for (const ProcessInfo& process : *processes) list.push_back(process_json(process));
  return json_reply({{"processes", std::move(list)}});
}

// Turns a process's output into events. Each has the offset at which a new reader would go on.
class ProcessEvents {
 public:
  explicit ProcessEvents(bool is_base64) : is_base64_(is_base64) {}

  std::string on_output(const ProcessOutput& output) {
    offset_ = output.next_offset;
    if (is_base64_) {
      return output_event(output.stream,
                          {{"base64", to_base64(output.bytes)}, {"offset", offset_}});
    }
    offset_ -= static_cast<std::int64_t>(unfinished_utf8_suffix(output.bytes));
    return format_text_(output.stream, output.bytes);
  }

  std::string on_end(const Expected<ProcessInfo>& process) {
    if (!process) return server_sent_event("error", to_json(process.error()));
    if (!process->status) return server_sent_event("running", dump(process_json(*process)));
    offset_ = process->output_size;
    std::string events = format_text_(Stream::out, "");
    events += format_text_(Stream::err, "");
    return events + server_sent_event("exit", dump(process_json(*process)));
  }

 private:
  const bool is_base64_;
  std::int64_t offset_ = 0;
  OutputFormat format_text_ = in_whole_characters([this](Stream stream, const std::string& text) {
    return output_event(stream, {{"text", text}, {"offset", offset_}});
  });
};

Expected<void> check_output_query(const Fields& query) {
  for (const auto& [name, value] : query) {
    const bool is_known = (name == "offset" && parse_whole(value)) ||
                          (name == "follow" && is_one_of(value, "true false")) ||
                          (name == "encoding" && is_one_of(value, "text base64"));
    if (is_known) continue;
    return fail("invalid_request",
                fmt::format("the query has {}={}, which is not known", quote(name), quote(value)),
                "Use offset=NUMBER, follow=true|false or encoding=text|base64.");
  }
  return {};
}

Expected<Response> stream_output(Exchange& exchange, ProcessTicket& ticket, int id) {
  if (const auto checked = check_output_query(exchange.query); !checked) return failure(checked);
  const OutputRange range{.process = id,
                          .offset = parse_whole(field(exchange.query, "offset")).value_or(0),
                          .follows = field(exchange.query, "follow") != "false"};
  // A wrong id or offset gets its status, and not an event in a reply that has begun.
  if (const auto first = ticket.read(id, range.offset, 0ms); !first) return failure(first);
  const auto events =
      std::make_shared<ProcessEvents>(field(exchange.query, "encoding") == "base64");
  return stream_process(std::move(ticket), range,
                        {.content_type = event_stream_type,
                         .keepalive = ":\n\n",
                         .format_output = std::bind_front(&ProcessEvents::on_output, events),
                         .format_end = std::bind_front(&ProcessEvents::on_end, events)});
}

Expected<Response> describe_process(Exchange& /*exchange*/, ProcessTicket& ticket, int id) {
  const auto process = ticket.get(id);
  if (!process) return failure(process);
  return json_reply(process_json(*process));
}

Expected<Response> send_stdin(Exchange& exchange, ProcessTicket& ticket, int id) {
  const std::string bytes = take_body(exchange);
  return (bytes.empty() ? ticket.close_stdin(id) : ticket.write(id, bytes)).map(no_content);
}

Expected<Response> send_signal(Exchange& exchange, ProcessTicket& ticket, int id) {
  const auto number = take_json(exchange, max_process_values).and_then(read_signal_request);
  if (!number) return failure(number);
  return ticket.signal(id, *number).map(no_content);
}

Expected<Response> resize_terminal(Exchange& exchange, ProcessTicket& ticket, int id) {
  const auto size = take_json(exchange, max_process_values).and_then(read_terminal_size);
  if (!size) return failure(size);
  return ticket.resize(id, *size).map(no_content);
}

Expected<Response> kill_process(Exchange& /*exchange*/, ProcessTicket& ticket, int id) {
  return ticket.signal(id, SIGKILL).map(no_content);
}

using ProcessAnswer = Expected<Response> (*)(Exchange&, ProcessTicket&, int id);

// Admits a call about the process that the path names, and passes it to the route's answer.
Expected<Response> answer_for_process(Service& service, ProcessCall call, ProcessAnswer answer,
                                      Exchange& exchange) {
  auto ticket = admit_in_session(service, exchange, call);
  if (!ticket) return failure(ticket);
  const std::string& name = exchange.parameters.at(1);
  const std::optional<std::int64_t> id = parse_whole(name);
  if (!id || *id > INT32_MAX) {
    return fail("process_not_found", "the session has no process " + quote(name),
                "List the session's processes.");
  }
  return answer(exchange, *ticket, static_cast<int>(*id));
}

Expected<Response> get_process(Service& service, Exchange& exchange) {
  if (wants_events(exchange)) {
    return answer_for_process(service, ProcessCall::waiting, stream_output, exchange);
  }
  return answer_for_process(service, ProcessCall::describing, describe_process, exchange);
}

}  // namespace

std::vector<Route> process_routes(Service& service) {
  using Body = Route::Body;
  const std::string all = "/v1/sessions/{}/processes";
  const std::string one = all + "/{}";
  const auto for_process = [&](const char* method, const char* action, Body body, ProcessCall call,
                               ProcessAnswer answer) {
    return Route{.method = method,
                 .pattern = one + action,
                 .body = body,
                 .answer = std::bind_front(answer_for_process, std::ref(service), call, answer),
                 .serves_running_work = true};
  };
  return {
      {"POST", all, Body::json, std::bind_front(start_process, std::ref(service))},
      {"GET", all, Body::none, std::bind_front(list_processes, std::ref(service))},
      {"GET", one, Body::none, std::bind_front(get_process, std::ref(service))},
      for_process("DELETE", "", Body::none, ProcessCall::acting, kill_process),
      for_process("POST", "/stdin", Body::any, ProcessCall::waiting, send_stdin),
      for_process("POST", "/signal", Body::json, ProcessCall::acting, send_signal),
      for_process("POST", "/resize", Body::json, ProcessCall::acting, resize_terminal),
  };
}

}  // namespace mayfly::http
