#include "request/process_json.hpp"

#include "base/finding_json.hpp"
#include "base/signal_names.hpp"
#include "request/json_fields.hpp"
#include "request/result_json.hpp"

namespace mayfly {
namespace {

Terminal take_terminal(Json& value, const std::string& what) {
  json_fields::check_object(value, what, {"rows", "columns"});
  const auto read_side = [&](const std::string& field, int usual) {
    const auto side = json_fields::read_whole(value, field, "a whole number", INT32_MAX);
    return static_cast<int>(side.value_or(usual));
  };
  const Terminal usual;
  return {.rows = read_side("rows", usual.rows), .columns = read_side("columns", usual.columns)};
}

ProcessRequest take_process_fields(Json& body) {
  using namespace json_fields;
  check_object(body, "the request",
               {"command", "env", "directory", "stdin", "terminal", "timeout_ms", "network"});
  if (!member(body, "command").is_array()) {
    throw Malformed("command must be an array of a program and its arguments",
                    R"(Send one such as {"command": ["bash", "-c", "ls"]}.)");
  }
  ProcessRequest request;
  request.command = take_array(body, "command", take_text);
  request.env = take_env(body);
  request.directory = take_optional_text(body, "directory");
  request.open_stdin = read_flag(body, "stdin").value_or(false);
  request.timeout = read_time(body, "timeout_ms", "a whole number of milliseconds");
  request.network = read_flag(body, "network").value_or(true);
  if (member(body, "terminal") == true) {
    request.terminal.emplace();
  } else if (body.contains("terminal") && body["terminal"] != false) {
    request.terminal = take_terminal(body["terminal"], "terminal");
  }
  return request;
}

Terminal take_new_size(Json& body) {
  const Terminal size = take_terminal(body, "the request");
  if (body.contains("rows") && body.contains("columns")) return size;
  throw json_fields::Malformed("the request lacks rows or columns",
                               R"(Send both, as in {"rows": 24, "columns": 80}.)");
}

int take_signal(Json& body) {
  json_fields::check_object(body, "the request", {"signal"});
  const Json& value = member(body, "signal");
  const std::string name = value.is_string() ? text_of(value) : dump(value);
  if (const std::optional<int> number = parse_signal(name)) return *number;
  throw json_fields::Malformed("there is no signal " + quote(name),
                               R"(Send a name or a number, as in {"signal": "SIGTERM"}.)");
}

template <class T>
Expected<T> take_or_refuse(T (*take)(Json&), Json& body) {
  try {
    return take(body);
  } catch (const json_fields::Malformed& malformed) {
    return malformed.as_failure();
  }
}

}  // namespace

Expected<ProcessRequest> read_process_request(Json body) {
  return take_or_refuse(take_process_fields, body);
}

Expected<Terminal> read_terminal_size(Json body) { return take_or_refuse(take_new_size, body); }

Expected<int> read_signal_request(Json body) { return take_or_refuse(take_signal, body); }

Json process_json(const ProcessInfo& process) {
  return {{"id", std::to_string(process.id)},
          {"guest_pid", process.pid != 0 ? Json(process.pid) : Json()},
          {"command", process.command},
          {"directory", process.directory},
          {"terminal", process.has_terminal},
          {"state", process.status ? "exited" : "running"},
          {"status", process.status ? Json(to_string(*process.status)) : Json()},
          {"exit_code", number_or_null(process.exit_code)},
          {"signal", number_or_null(process.signal)},
          {"output_size", process.output_size},
          {"findings", findings_json(process.findings)},
          {"warnings", process.warnings}};
}

}  // namespace mayfly
