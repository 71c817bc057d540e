#include "batch/folder_grade.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "grading/grade_json.hpp"
#include "grading/limits.hpp"

namespace mayfly::batch {
namespace {

using Cases = std::span<const CaseFiles>;

// Returns the first cases that fit both limits, and at least one.
Cases first_part(Cases cases, Bytes max_size, std::size_t max_count) {
  std::size_t count = 1;
  std::int64_t size = cases.front().size.count;
  while (count < std::min(cases.size(), max_count)) {
    size += cases[count].size.count;
    if (size > max_size.count) break;
    ++count;
  }
  return cases.first(count);
}

Expected<void> set_cases(Json& request, Cases part) {
  request["cases"] = Json::array();
  for (const CaseFiles& files : part) {
    auto read = read_case(files);
    if (!read) return failure(read);
    request["cases"].push_back(std::move(*read));
  }
  return {};
}

// An error names a case by its index in the request, which means nothing to the folder's owner.
// This returns the error with the case's name, or nothing if it is not the fault of one case.
std::optional<Error> error_of_one_case(Error error, Cases part) {
  for (std::size_t index = 0; index < part.size(); ++index) {
    const std::string prefix = fmt::format("cases[{}]: ", index);
    const bool is_too_large_alone = part.size() == 1 && error.code == "request_too_large";
    if (error.message.starts_with(prefix)) {
      error.message.erase(0, prefix.size());
    } else if (!is_too_large_alone) {
      continue;
    }
    error.message = fmt::format("in the case {}, {}", quote(part[index].name), error.message);
    return error;
  }
  return std::nullopt;
}

// `whole` is null before the first part.
void merge_part(Json& whole, Json part) {
  if (whole.is_null()) {
    whole = std::move(part);
    return;
  }
  if (whole["status"] == "accepted") whole["status"] = part["status"];
  if (part["status"] == "compile_error") whole["compile_output"] = part["compile_output"];
  whole["passed"] = whole["passed"].get<std::size_t>() + part["passed"].get<std::size_t>();
  for (Json& result : part["cases"]) whole["cases"].push_back(std::move(result));
  Json& warnings = whole["warnings"];
  for (const Json& warning : part["warnings"]) {
    const bool is_new = std::find(warnings.begin(), warnings.end(), warning) == warnings.end();
    if (is_new) warnings.push_back(warning);
  }
}

bool skips_later_cases(const Json& request, const Json& grade) {
  if (grade.is_null()) return false;
  const std::string status = text_of(member(grade, "status"));
  if (is_one_of(status, "compile_error rejected")) return true;
  return status != "accepted" && member(request, "stop_at_first_failure") == true;
}

Json skipped_case(const CaseFiles& files) {
  CaseResult result;
  result.name = files.name;
  return grading::case_summary(result);
}

}  // namespace

Expected<Json> grade_folder(Json request, Cases cases, Bytes part_size, Retrier& retrier,
                            const std::stop_token& stop) {
  Json whole;
  Cases left = cases;
  std::size_t max_count = grading::max_cases;
  while (!left.empty() && !skips_later_cases(request, whole)) {
    const Cases part = first_part(left, part_size, max_count);
    const auto read = set_cases(request, part);
    if (!read) return failure(read);
    auto grade = retrier.grade(request, stop);
    if (!grade) {
      if (const auto error = error_of_one_case(grade.error(), part)) return Failure(*error);
      if (grade.error().code != "request_too_large") return grade;
      max_count = part.size() / 2;
      continue;
    }
    merge_part(whole, std::move(*grade));
    left = left.subspan(part.size());
  }
  for (const CaseFiles& files : left) whole["cases"].push_back(skipped_case(files));
  whole["total"] = cases.size();
  return whole;
}

}  // namespace mayfly::batch
