#include "grading/scan_grade.hpp"

#include <fmt/core.h>

#include "grading/form.hpp"
#include "request/limits.hpp"
#include "request/source.hpp"
#include "scan/scan.hpp"

namespace mayfly::grading {
namespace {

constexpr std::size_t max_findings = 100;

// Scans code that is no file of the workspace. Its findings name the part of the request.
void scan_part(std::string_view code, const std::string& part, const Language& language,
               const PolicySpec& policy, scan::Names& names, std::vector<Finding>& findings) {
  if (findings.size() >= max_findings) return;
  for (Finding& finding : scan::scan_request(code, {}, language, policy, &names)) {
    finding.file = part;
    findings.push_back(std::move(finding));
  }
}

}  // namespace

std::vector<Finding> scan_grade(const GradeRequest& request, const PolicySpec& policy) {
  const Request& solution = request.solution;
  const Language& language = policy.languages.at(find_language(policy, solution.language));
  scan::Names solution_names;
  std::vector<Finding> findings =
      scan::scan_request(source_text(solution.code, solution.unwrap_fence), solution.files,
                         language, policy, &solution_names);
  for (std::size_t index = 0; index < request.cases.size(); ++index) {
    const Case& given = request.cases[index];
    const Form form = form_of(given);
    if (form == Form::output) continue;
    // A case sees the solution's names, but not those of an earlier case.
    scan::Names names = solution_names;
    const std::string code =
        form == Form::call ? given.call + "()" : source_text(given.test, /*unwrap_fence=*/false);
    scan_part(code, fmt::format("cases[{}]", index), language, policy, names, findings);
  }
  if (const auto& checker = request.checker) {
    scan::Names names;
    scan_part(source_text(checker->code, /*unwrap_fence=*/true), "checker",
              policy.languages.at(find_language(policy, checker->language)), policy, names,
              findings);
  }
  return findings;
}

}  // namespace mayfly::grading
