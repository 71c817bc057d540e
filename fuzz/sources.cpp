#include "base/time.hpp"
#include "mayfly/lint.hpp"
#include "scan/scan.hpp"
#include "targets.hpp"

namespace mayfly::fuzz {

namespace {

void require_well_formed(const std::vector<Finding>& findings) {
  for (const Finding& finding : findings) {
    require(finding.line >= 1 && finding.column >= 1, "a finding has a place");
    require_one_line(finding.message);
  }
}

}  // namespace

void policy(std::string_view bytes) {
  const auto parsed = Policy::parse(bytes, "fuzz");
  if (parsed) {
    require(parsed->timeout() <= 300s && parsed->memory_bytes() > 0, "limits are in range");
  } else {
    require_one_line(parsed.error().message);
    require(!parsed.error().fix.empty(), "an error has a fix");
  }
}

void compose(std::string_view bytes) {
  static const LintOptions options{Policy()};
  if (const auto findings = lint(bytes, "compose.yaml", options)) require_well_formed(*findings);
}

void scanners(std::string_view bytes) {
  static const Policy default_policy;
  for (const char* file : {"main.py", "main.js"}) {
    // The second scan starts with the names of the first, as a session's second run does.
    scan::Names names;
    for (int times = 0; times < 2; ++times)
      require_well_formed(scan::scan_source(bytes, file, file, spec_of(default_policy), &names));
  }
}

}  // namespace mayfly::fuzz
