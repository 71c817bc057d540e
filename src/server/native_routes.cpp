#include "server/native_routes.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "request/limits.hpp"
#include "server/run_stream.hpp"

namespace mayfly::server {
namespace {

using Body = Route::Body;
using Open = std::shared_ptr<OpenSession>;

std::string event(std::string_view name, const std::string& json) {
  return fmt::format("event: {}\ndata: {}\n\n", name, json);
}

Expected<Response> answer_run(Exchange& exchange, Expected<Job> job) {
  if (!job) return failure(job);
  if (!contains(to_lower(exchange.header("accept")), "text/event-stream"))
    return (*job)({}).map([](const Result& result) { return Response{.body = to_json(result)}; });
  return stream_run(
      exchange, std::move(*job),
      {.content_type = "text/event-stream",
       .on_output = as_text([](Stream stream, const std::string& text) {
         return event(stream == Stream::out ? "stdout" : "stderr", dump({{"text", text}}));
       }),
       .on_end = [](const Expected<Result>& result) {
         return result ? event("result", to_json(*result))
                       : event("error", to_json(result.error()));
       }});
}

Expected<Request> request_in(Exchange& exchange) {
  return parse_request(decode_text(std::exchange(exchange.body, {})));
}

Expected<Response> post_session(Dispatcher& dispatcher, Exchange& exchange) {
  const auto body = parse_json(exchange.body.empty() ? "{}" : decode_text(exchange.body), 100);
  if (!body) return failure(body);
  const auto invalid = [](const std::string& why) {
    return fail("invalid_request", why,
                "Send an object with any of policy, language and end_user, as strings.");
  };
  if (!body->is_object()) return invalid("the body is not a JSON object");
  SessionOptions options = dispatcher.session_limits();
  std::string policy;
  const std::map<std::string, std::string*> targets{
      {"policy", &policy}, {"language", &options.language}, {"end_user", &options.end_user}};
  for (const auto& item : body->items()) {
    if (!targets.contains(item.key()))
      return invalid("the body has the unknown field " + quote(item.key()));
    if (!item.value().is_string() && !item.value().is_null())
      return invalid(item.key() + " is not a string");
    *targets.at(item.key()) = text_of(item.value());
  }
  return dispatcher.open_session(exchange, policy, options).map([](const Open& open) {
    return Response{.status = 201,
                    .body = dump({{"id", open->session.id()}}),
                    .headers = {{"Location", "/v1/sessions/" + open->session.id()}}};
  });
}

Expected<Response> list_files(Exchange& exchange, const Open& open) {
  return open->session.list_files("", 1000, exchange.hung_up)
      .map([](const std::vector<FileInfo>& files) {
        Json list = Json::array();
        for (const FileInfo& file : files) {
          const char* type = S_ISREG(file.mode) ? "file" : S_ISDIR(file.mode) ? "folder" : "other";
          list.push_back(
              {{"path", file.path}, {"type", type}, {"size", S_ISREG(file.mode) ? file.size : 0}});
        }
        return Response{.body = dump({{"files", std::move(list)}})};
      });
}

Expected<Response> access_file(Exchange& exchange, const Open& open) {
  const std::string& path = exchange.parameters.at(1);
  if (path.empty() && exchange.method == "GET") return list_files(exchange, open);
  if (!is_workspace_path(path)) {
    return fail("invalid_request",
                fmt::format("the path {} is not inside the workspace", quote(path)),
                "Use a relative path such as in/a.csv, with no '.' or '..' part.");
  }
  const auto no_content = [] { return Response{204}; };
  if (exchange.method == "PUT")
    return open->session.put_file({path, std::exchange(exchange.body, {})}, exchange.hung_up)
        .map(no_content);
  if (exchange.method == "DELETE")
    return open->session.remove_file(path, exchange.hung_up).map(no_content);
  if (const auto room =
          exchange.share.reserve_result(open->policy.max_result_bytes(), exchange.hung_up);
      !room)
    return failure(room);
  return open->session.get_file(path, exchange.hung_up).map(download);
}

Response list_policies(Dispatcher& dispatcher, const Key& key) {
  Json list = Json::array();
  for (const Runner* runner : dispatcher.runners_for(key)) {
    const Policy& policy = runner->policy();
    list.push_back({{"name", policy.name()},
                    {"languages", policy.languages()},
                    {"timeout_ms", policy.timeout().count()},
                    {"memory_bytes", policy.memory_bytes()},
                    {"pool_ready", runner->pooled()}});
  }
  return {.body = dump({{"policies", std::move(list)}})};
}

}  // namespace

Protocol native_protocol(Dispatcher& dispatcher) {
  const auto in_session = [&dispatcher](auto answer) {
    return [&dispatcher, answer](Exchange& exchange) {
      return dispatcher.find_session(*exchange.key, exchange.parameters.at(0))
          .and_then([&](const Open& open) -> Expected<Response> { return answer(exchange, open); });
    };
  };
  const auto run = [&dispatcher](Exchange& exchange) {
    return request_in(exchange).and_then([&](Request&& request) {
      return answer_run(exchange, dispatcher.admit(exchange, std::move(request)));
    });
  };
  const auto run_in_session = [&dispatcher](Exchange& exchange, const Open& open) {
    return request_in(exchange).and_then([&](Request&& request) {
      return answer_run(exchange, dispatcher.admit(exchange, std::move(request), open, false));
    });
  };
  const auto close = [](Exchange& /*exchange*/, const Open& open) {
    open->session.close();
    return Response{204};
  };
  const std::string file = "/v1/sessions/{}/files/{*}";
  return {{
      {"POST", "/v1/runs", Body::json, run},
      {"GET", "/v1/policies", Body::none,
       [&dispatcher](Exchange& exchange) { return list_policies(dispatcher, *exchange.key); }},
      {"POST", "/v1/sessions", Body::json,
       [&dispatcher](Exchange& exchange) { return post_session(dispatcher, exchange); }},
      {"DELETE", "/v1/sessions/{}", Body::none, in_session(close)},
      {"POST", "/v1/sessions/{}/runs", Body::json, in_session(run_in_session)},
      {"GET", "/v1/sessions/{}/files", Body::none, in_session(list_files)},
      {"GET", file, Body::none, in_session(access_file)},
      {"PUT", file, Body::any, in_session(access_file)},
      {"DELETE", file, Body::none, in_session(access_file)},
  }};
}

}  // namespace mayfly::server
