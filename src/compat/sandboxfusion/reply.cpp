#include "compat/sandboxfusion/reply.hpp"

#include "compat/translation.hpp"

namespace mayfly::compat::sandboxfusion {
namespace {

// Describes the step that ended the run.
Json last_step_json(const Result& result) {
  const bool timed_out = result.status == Status::timeout;
  std::string errors = result.stderr_data;
  if (!result.exit_code && !timed_out) errors += why_stopped(result) + "\n";
  return {{"status", timed_out ? "TimeLimitExceeded" : "Finished"},
          {"execution_time", result.wall_ms / 1000},
          {"return_code", timed_out ? Json() : Json(exit_code_of(result))},
          {"stdout", result.stdout_data},
          {"stderr", errors}};
}

Json compiled_step_json(const std::string& compiler_output) {
  return {{"status", "Finished"},
          {"execution_time", nullptr},
          {"return_code", 0},
          {"stdout", ""},
          {"stderr", compiler_output}};
}

}  // namespace

Json reply_body(std::string_view status, const std::string& message) {
  return {{"status", status},      {"message", message},           {"compile_result", nullptr},
          {"run_result", nullptr}, {"executor_pod_name", nullptr}, {"files", Json::object()}};
}

Json run_reply(const Result& result) {
  Json body = reply_body(result.status == Status::ok ? "Success" : "Failed", "");
  if (result.stopped_compiling) {
    body["compile_result"] = last_step_json(result);
  } else {
    body["run_result"] = last_step_json(result);
    if (result.compile_output) body["compile_result"] = compiled_step_json(*result.compile_output);
  }
  return body;
}

}  // namespace mayfly::compat::sandboxfusion
