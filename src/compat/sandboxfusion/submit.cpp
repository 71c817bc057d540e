#include "compat/sandboxfusion/submit.hpp"

#include <fmt/core.h>

#include <utility>

#include "compat/reader.hpp"
#include "compat/sandboxfusion/common_oj.hpp"
#include "compat/sandboxfusion/reply.hpp"
#include "grading/limits.hpp"

namespace mayfly::compat::sandboxfusion {
namespace {

// SandboxFusion gives a program this long, and twice as long if it has no compile step.
constexpr double compiled_run_seconds = 10;

// The list of tests may come as JSON in a string, as it is in SandboxFusion's tables.
Expected<std::vector<Case>> read_tests(const Json& given) {
  Expected<Json> tests(tl::in_place, given);
  if (given.is_string()) tests = parse_json(text_of(given));
  if (!tests) return failure(tests);
  const std::string fix =
      R"(Send a list such as [{"input": {"stdin": "1"}, "output": {"stdout": "2"}}].)";
  if (!tests->is_array()) return fail("invalid_request", "provided_data.test is no list", fix);
  std::vector<Case> cases;
  for (const Json& test : *tests) {
    const Json& input = member(member(test, "input"), "stdin");
    const Json& output = member(member(test, "output"), "stdout");
    if (!input.is_string() || !output.is_string()) {
      return fail("invalid_request",
                  fmt::format("provided_data.test[{}] lacks its stdin or stdout", cases.size()),
                  fix);
    }
    cases.push_back({.stdin_data = text_of(input), .expected_stdout = text_of(output)});
  }
  return cases;
}

Expected<GradeRequest> read_submit_request(const Json& body, const Policy& policy) {
  Reader top(body);
  const std::string completion = top.required_text("completion");
  if (const auto read = top.outcome(); !read) return failure(read);

  const Json& config = member(body, "config");
  const Json& data = member(config, "provided_data");
  if (member(config, "dataset_type") != "CommonOJDataset" || !data.is_object()) {
    return unsupported(
        "/submit without config.provided_data, or for another "
        "config.dataset_type than CommonOJDataset");
  }
  if (!member(config, "custom_extract_logic").is_null()) return unsupported("custom_extract_logic");

  Reader reader(config);
  GradeRequest request;
  Request& solution = request.solution;
  solution.policy = policy.name();
  solution.unwrap_fence = false;
  solution.language = reader.required_text("language");
  solution.code = extract_code(completion, solution.language);
  const bool is_compiled = solution.language == "cpp" || solution.language == "c";
  const double usual_seconds = is_compiled ? compiled_run_seconds : 2 * compiled_run_seconds;
  solution.timeout =
      clamp_time(reader.number("run_timeout").value_or(usual_seconds), policy.timeout());
  solution.compile_timeout = clamp_time(reader.number("compile_timeout"), policy.compile_timeout());
  if (const auto read = reader.outcome(); !read) return failure(read);

  request.stop_at_first_failure = member(member(config, "extra"), "run_all_cases") != true;
  auto cases = read_tests(member(data, "test"));
  if (!cases) return failure(cases);
  request.cases = std::move(*cases);
  return request;
}

// A reply holds every test, so each text in it is cut as a failing case's streams are.
std::string cut(const std::string& text) {
  return text.substr(0, static_cast<std::size_t>(grading::excerpt_size.count));
}

Json test_json(const Case& given, Result result, bool has_passed) {
  result.stdout_data = cut(result.stdout_data);
  result.stderr_data = cut(result.stderr_data);
  if (result.compile_output) result.compile_output = cut(*result.compile_output);
  return {{"passed", has_passed},
          {"exec_info", run_reply(result)},
          {"test_info",
           {{"input", {{"stdin", cut(given.stdin_data)}}},
            {"output", {{"stdout", cut(given.expected_stdout.value_or(""))}}}}}};
}

}  // namespace

Expected<Response> submit(Service& service, Exchange& exchange) {
  const auto body = take_object(exchange);
  if (!body) return failure(body);
  const auto policy = service.default_policy(exchange.key());
  if (!policy) return failure(policy);
  auto request = read_submit_request(*body, *policy);
  if (!request) return failure(request);

  Json reply{{"id", member(*body, "id")}, {"extracted_code", request->solution.code},
             {"tests", Json::array()},    {"full_code", nullptr},
             {"test_code", nullptr},      {"extracted_type", nullptr},
             {"extra", nullptr}};
  auto ticket = service.admit_grade(*exchange.caller, std::move(*request));
  if (!ticket) return failure(ticket);
  const auto judge = [&](const Case& given, const Result& result) {
    const bool has_passed = result.status == Status::ok &&
                            output_matches(given.expected_stdout.value_or(""), result.stdout_data);
    reply["tests"].push_back(test_json(given, result, has_passed));
    return has_passed;
  };
  const auto grade = std::move(*ticket).grade(judge);
  if (!grade) return failure(grade);
  reply["accepted"] = grade->status == Verdict::accepted;
  return json_reply(reply);
}

}  // namespace mayfly::compat::sandboxfusion
