#include "request/result_json.hpp"

#include <array>
#include <cmath>

#include "base/crypto.hpp"
#include "base/finding_json.hpp"
#include "base/text.hpp"

namespace mayfly {

std::string_view to_string(Status status) {
  constexpr std::array names{"ok",           "error",        "compile_error", "timeout",
                             "output_limit", "memory_limit", "rejected"};
  return names.at(static_cast<std::size_t>(status));
}

void put_bytes(Json& object, const std::string& name, std::string_view bytes) {
  object[name] = bytes;
  if (!is_utf8(bytes)) object[name + "_base64"] = to_base64(bytes);
}

bool is_binary_form(std::string_view type) { return type == "image/png" || type == "image/jpeg"; }

std::string form_text(std::string_view type, const std::string& content) {
  return is_binary_form(type) ? to_base64(content) : content;
}

Json number_or_null(const std::optional<int>& value) { return value ? Json(*value) : Json(); }

double rounded_millis(double millis) { return std::round(millis * 1000) / 1000; }

Json result_summary(const Result& result) {
  Json summary{{"id", result.id},
               {"status", to_string(result.status)},
               {"exit_code", number_or_null(result.exit_code)},
               {"signal", number_or_null(result.signal)},
               {"files_omitted", Json::array()},
               {"findings", findings_json(result.findings)},
               {"warnings", result.warnings},
               {"wall_ms", rounded_millis(result.wall_ms)},
               {"cpu_ms", rounded_millis(result.cpu_ms)},
               {"peak_memory_bytes", result.peak_memory_bytes},
               {"runtime", result.runtime},
               {"image_id", result.image_id},
               {"sandbox_id", result.sandbox_id},
               {"warm", result.warm}};
  for (const OmittedFile& file : result.files_omitted) {
    summary["files_omitted"].push_back(
        {{"path", file.path}, {"size", file.size}, {"reason", file.reason}});
  }
  if (const auto& exception = result.exception) {
    summary["exception"] = {{"name", exception->name},
                            {"value", exception->value},
                            {"traceback", exception->traceback}};
  }
  if (result.status != Status::rejected) {
    summary["step"] = result.stopped_compiling ? "compile" : "run";
  }
  if (result.session_alive) summary["session_alive"] = *result.session_alive;
  if (result.restarted) summary["restarted"] = true;
  return summary;
}

std::string to_json(const Result& result) {
  Json object = result_summary(result);
  put_bytes(object, "stdout", result.stdout_data);
  put_bytes(object, "stderr", result.stderr_data);
  if (result.compile_output) object["compile_output"] = *result.compile_output;
  object["files"] = Json::array();
  for (const File& file : result.files) {
    Json& entry = object["files"].emplace_back();
    entry["path"] = file.path;
    entry["size"] = file.content.size();
    entry["content_base64"] = to_base64(file.content);
  }
  object["results"] = Json::array();
  for (const Bundle& bundle : result.results) {
    Json& forms = object["results"].emplace_back();
    for (const auto& [type, content] : bundle.forms) forms[type] = form_text(type, content);
  }
  return dump(object);
}

}  // namespace mayfly
