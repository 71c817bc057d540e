#include "audit/records.hpp"

#include <algorithm>

#include "base/crypto.hpp"
#include "base/finding_json.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "grading/grade_json.hpp"
#include "request/result_json.hpp"

namespace mayfly::audit {
namespace {

constexpr std::size_t max_excerpt_size = 64 * kib;
// A refused request may break every limit, so its names are cut to this size.
constexpr std::size_t max_refused_name_size = 256;

Json digests(const std::vector<File>& files) {
  Json list = Json::array();
  for (const File& file : files) {
    Json entry = digest(file.content);
    entry["path"] = file.path;
    list.push_back(std::move(entry));
  }
  return list;
}

// Hides API keys. A message may quote a path or a header in which a caller has put its key.
std::string redact_keys(std::string message) {
  constexpr std::string_view key_prefix = "mayfly_";
  constexpr std::size_t min_secret_digits = 8;
  std::size_t at = message.find(key_prefix);
  while (at != std::string::npos) {
    const std::size_t start = at + key_prefix.size();
    const std::size_t end =
        std::min(message.find_first_not_of("0123456789abcdef", start), message.size());
    if (end - start >= min_secret_digits) message.replace(start, end - start, "...");
    at = message.find(key_prefix, start);
  }
  return message;
}

Json error_json(const Error& error) {
  return {{"code", error.code}, {"message", redact_keys(error.message)}};
}

// Code is recorded whole. A case's data can be large, so only its size and hash are.
Json case_record(const Case& given) {
  Json record{{"stdin", digest(given.stdin_data)}};
  if (!given.args.empty()) record["args"] = digest(dump(given.args));
  if (given.expected_stdout) record["expected_stdout"] = digest(*given.expected_stdout);
  if (!given.test.empty()) put_bytes(record, "test", given.test);
  if (!given.call.empty()) {
    record["call"] = given.call;
    record["arguments"] = digest(given.arguments);
    record["expected"] = digest(given.expected);
  }
  return record;
}

}  // namespace

Json digest(std::string_view bytes) { return {{"size", bytes.size()}, {"sha256", sha256(bytes)}}; }

Json excerpt(std::string_view bytes) {
  Json record = digest(bytes);
  std::string_view kept = bytes.substr(0, max_excerpt_size);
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
  for (const Tool& tool : request.tools) record["tools"].push_back(tool.name);

  // These settings explain a verdict, so each is recorded where the request changes it.
  if (request.compile_timeout) record["compile_timeout_ms"] = request.compile_timeout->count();
  if (request.cpu_time) record["cpu_time_ms"] = request.cpu_time->count();
  if (request.memory_bytes) record["memory_bytes"] = *request.memory_bytes;
  if (!request.network) record["network"] = false;
  if (!request.unwrap_fence) record["unwrap_fence"] = false;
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
    for (const auto& [type, content] : bundle.forms) {
      const bool is_printed_value = bundle.is_value && type == "text/plain";
      forms[type] = is_printed_value ? excerpt(content) : digest(content);
    }
  }
  return record;
}

Json start_record(const std::string& id, const GradeRequest& request, const Policy& policy) {
  Json record = start_record(id, request.solution, policy);
  for (const Case& given : request.cases) record["cases"].push_back(case_record(given));
  record["compare"] = grading::name_of(request.compare);
  if (request.tolerance) record["tolerance"] = *request.tolerance;
  if (request.checker) {
    record["checker"]["language"] = request.checker->language;
    put_bytes(record["checker"], "code", request.checker->code);
  }
  return record;
}

Json result_record(const Grade& grade) {
  Json record{{"event", "result"},
              {"id", grade.id},
              {"status", to_string(grade.status)},
              {"passed", grade.passed},
              {"runtime", grade.runtime},
              {"compile_output", excerpt(grade.compile_output)},
              {"findings", findings_json(grade.findings)},
              {"warnings", grade.warnings}};
  for (const CaseResult& result : grade.cases) {
    record["cases"].push_back(grading::case_summary(result));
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
          {"caller", request.caller.substr(0, max_refused_name_size)},
          {"end_user", request.end_user.substr(0, max_refused_name_size)},
          {"refused_code", digest(request.code)},
          {"error", error_json(error)}};
}

}  // namespace mayfly::audit
