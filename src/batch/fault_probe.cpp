#include "batch/fault_probe.hpp"

#include "base/text.hpp"

namespace mayfly::batch {
namespace {

// These errors say that a request is wrong, and not that mayfly has failed.
constexpr std::string_view refusal_codes =
    "invalid_json invalid_request request_too_large unknown_policy forbidden checker_failed";

// Any verdict will do, so the code need not compile.
Json trivial_request(Json fields) {
  fields["code"] = "0";
  fields["cases"] = Json::array({Json::object({{"expected_stdout", ""}})});
  return fields;
}

}  // namespace

bool FaultProbe::hits_every_line(const Error& error, const Json& request,
                                 const std::stop_token& stop) {
  // A checker that compiles may well fail on the trivial case and still judge most lines.
  if (error.code == "checker_failed" && !contains(error.message, "compile_error")) return false;
  if (is_one_of(error.code, refusal_codes)) return is_caused_by_defaults(error, stop);

  // The language and the policy decide which image and runtime the line needed.
  Json fields = Json::object();
  fields["language"] = member(request, "language");
  fields["policy"] = member(request, "policy");
  const auto grade = retrier_.grade_once(trivial_request(std::move(fields)), stop);
  return !grade && grade.error().code == error.code;
}

bool FaultProbe::is_caused_by_defaults(const Error& error, const std::stop_token& stop) {
  std::call_once(tried_defaults_, [&] {
    const auto grade = retrier_.grade(trivial_request(defaults_), stop);
    if (!grade) error_of_defaults_ = grade.error();
  });
  return error_of_defaults_ && error_of_defaults_->message == error.message;
}

}  // namespace mayfly::batch
