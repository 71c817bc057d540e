#include "audit/records.hpp"

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "request/result_json.hpp"

namespace mayfly::audit {
namespace {

Json digests(const std::vector<File>& files) {
  Json list = Json::array();
  for (const File& file : files) list.emplace_back(digest(file.content))["path"] = file.path;
  return list;
}

// A message may quote a path or a header in which a caller has put its key.
Json error_json(const Error& error) {
  std::string message = error.message;
  for (std::size_t at = 0; (at = message.find("mayfly_", at)) != std::string::npos;) {
    at += std::string_view("mayfly_").size();
    const std::size_t digits =
        std::min(message.find_first_not_of("0123456789abcdef", at), message.size()) - at;
    if (digits >= 8) message.replace(at, digits, "...");
  }
  return {{"code", error.code}, {"message", message}};
}

}  // namespace

Json digest(std::string_view bytes) { return {{"size", bytes.size()}, {"sha256", sha256(bytes)}}; }

Json excerpt(std::string_view bytes) {
  Json record = digest(bytes);
  std::string_view kept = bytes.substr(0, 64 * kib);
  if (kept.size() < bytes.size()) kept.remove_suffix(unfinished_utf8_suffix(kept));
  put_bytes(record, "text", kept);
  return record;
}

Json names_of(const std::map<std::string, std::string>& env) {
  Json names = Json::array();
  for (const auto& variable : env) names.push_back(variable.first);
  return names;
}

Json start_record(const std::string& id, const Request& request, const Policy& policy) {
  Json record{{"event", "start"},
              {"id", id},
              {"caller", request.caller},
              {"end_user", request.end_user},
              {"policy", policy.name()},
              {"policy_hash", policy.hash()},
              {"language", request.language.empty() ? "python" : request.language},
              {"args", request.args},
              {"env", names_of(request.env)},
              {"stdin", digest(request.stdin_data)},
              {"files", digests(request.files)},
              {"timeout_ms", request.timeout.value_or(policy.timeout()).count()}};
  put_bytes(record, "code", request.code);
  if (!request.context.empty()) record["context"] = request.context;

  return record;
}

Json result_record(const Result& result) {
  Json record = result_summary(result);
  record["event"] = "result";
  record["stdout"] = excerpt(result.stdout_data);
  record["stderr"] = excerpt(result.stderr_data);
  if (result.compile_output) record["compile_output"] = excerpt(*result.compile_output);
  record["files"] = digests(result.files);
  for (const Bundle& bundle : result.results) {
    Json& forms = record["results"].emplace_back();
    for (const auto& [type, content] : bundle.forms)
      forms[type] = bundle.is_value && type == "text/plain" ? excerpt(content) : digest(content);
  }
  return record;
}

Json error_record(const Result& partial, const Error& error) {
  return {{"event", "error"},
          {"id", partial.id},
          {"runtime", partial.runtime},
          {"image_id", partial.image_id},
          {"sandbox_id", partial.sandbox_id},
          {"stdout", excerpt(partial.stdout_data)},
          {"stderr", excerpt(partial.stderr_data)},
          {"error", error_json(error)}};
}

Json refusal_record(const Request& request, const Error& error) {
  return {{"event", "refused"},
          {"caller", request.caller.substr(0, 256)},
          {"end_user", request.end_user.substr(0, 256)},
          {"refused_code", digest(request.code)},
          {"error", error_json(error)}};
}

}  // namespace mayfly::audit
