#include "grading/grade_json.hpp"

#include <array>

#include "base/finding_json.hpp"
#include "base/text.hpp"
#include "grading/limits.hpp"
#include "request/json_fields.hpp"
#include "request/request_json.hpp"
#include "request/result_json.hpp"

namespace mayfly::grading {
namespace {

using namespace json_fields;

// A data set often numbers its cases.
std::string take_name(Json& value, const std::string& prefix) {
  if (member(value, "name").is_number_integer()) return dump(value["name"]);
  return take_optional_text(value, "name", prefix);
}

Case take_case(Json& value, const std::string& field) {
  // For a call, null is a value that can be expected. check_object would remove it.
  const bool expects_null = value.is_object() && value.contains("expected") &&
                            value["expected"].is_null() && member(value, "call").is_string();
  check_object(
      value, field,
      {"name", "stdin", "args", "expected_stdout", "call", "arguments", "expected", "test"});
  const std::string prefix = field + ".";
  Case read{.name = take_name(value, prefix),
            .stdin_data = take_optional_text(value, "stdin", prefix),
            .args = take_array(value, "args", take_text, prefix),
            .call = take_optional_text(value, "call", prefix),
            .test = take_optional_text(value, "test", prefix)};
  if (value.contains("expected_stdout")) {
    read.expected_stdout = take_optional_text(value, "expected_stdout", prefix);
  }
  if (value.contains("arguments")) {
    const Json& arguments = value["arguments"];
    if (!arguments.is_array()) refuse_type(prefix + "arguments", "an array", arguments);
    read.arguments = dump_exact(arguments);
  }
  if (expects_null || value.contains("expected")) read.expected = dump_exact(value["expected"]);
  return read;
}

Comparison read_comparison(Json& root) {
  if (!root.contains("compare")) return Comparison::lines;
  const std::string name = take_optional_text(root, "compare");
  for (const Comparison comparison : {Comparison::lines, Comparison::tokens, Comparison::exact}) {
    if (name == name_of(comparison)) return comparison;
  }
  refuse("compare", "lines, tokens or exact", quote(name));
}

std::optional<double> read_tolerance(const Json& root) {
  const Json& value = member(root, "tolerance");
  if (value.is_null()) return std::nullopt;
  if (!value.is_number()) refuse_type("tolerance", "a number such as 1e-6", value);
  return value.get<double>();
}

std::optional<Checker> take_checker(Json& root) {
  if (!root.contains("checker")) return std::nullopt;
  Json& value = root["checker"];
  check_object(value, "checker", {"code", "language"});
  return Checker{.code = take_text(value["code"], "checker.code"),
                 .language = take_optional_text(value, "language", "checker.")};
}

Json case_json(const CaseResult& result) {
  Json object = case_summary(result);
  if (result.status == Verdict::accepted || result.status == Verdict::skipped) return object;
  put_bytes(object, "stdout", result.stdout_data);
  put_bytes(object, "stderr", result.stderr_data);
  if (!result.message.empty()) object["message"] = result.message;
  return object;
}

}  // namespace

Expected<GradeRequest> take_grade_request(Json& root) try {
  GradeRequest request;
  request.solution = take_request_fields(
      root, {"cases", "compare", "tolerance", "checker", "stop_at_first_failure"});
  request.cases = take_array(root, "cases", take_case);
  request.compare = read_comparison(root);
  request.tolerance = read_tolerance(root);
  request.checker = take_checker(root);
  request.stop_at_first_failure = read_flag(root, "stop_at_first_failure").value_or(false);
  return request;
} catch (const Malformed& malformed) {
  return malformed.as_failure();
}

Json case_summary(const CaseResult& result) {
  Json summary{{"name", result.name},
               {"status", to_string(result.status)},
               {"exit_code", number_or_null(result.exit_code)},
               {"wall_ms", rounded_millis(result.wall_ms)},
               {"cpu_ms", rounded_millis(result.cpu_ms)},
               {"peak_memory_bytes", result.peak_memory_bytes}};
  if (result.signal) summary["signal"] = *result.signal;
  return summary;
}

Json grade_json(const Grade& grade) {
  Json object{{"id", grade.id},
              {"status", to_string(grade.status)},
              {"passed", grade.passed},
              {"total", grade.cases.size()},
              {"compile_output", grade.compile_output},
              {"runtime", grade.runtime},
              {"cases", Json::array()},
              {"findings", findings_json(grade.findings)},
              {"warnings", grade.warnings}};
  for (const CaseResult& result : grade.cases) object["cases"].push_back(case_json(result));
  return object;
}

std::string_view name_of(Comparison comparison) {
  constexpr std::array names{"lines", "tokens", "exact"};
  return names.at(static_cast<std::size_t>(comparison));
}

}  // namespace mayfly::grading

namespace mayfly {

Expected<GradeRequest> parse_grade_request(std::string_view json) {
  auto root = parse_exact_json(json, grading::max_json_values);
  if (!root) return failure(root);
  return grading::take_grade_request(*root);
}

std::string_view to_string(Verdict verdict) {
  constexpr std::array names{"accepted", "wrong_answer",  "error",
                             "timeout",  "memory_limit",  "output_limit",
                             "skipped",  "compile_error", "rejected"};
  return names.at(static_cast<std::size_t>(verdict));
}

std::string to_json(const Grade& grade) { return dump(grading::grade_json(grade)); }

}  // namespace mayfly
