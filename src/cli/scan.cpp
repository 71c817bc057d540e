#include "scan/scan.hpp"

#include "base/fail.hpp"
#include "base/finding_json.hpp"
#include "cli/command.hpp"
#include "cli/run_request.hpp"
#include "request/limits.hpp"
#include "request/source.hpp"

namespace mayfly::cli {
namespace {

struct Flags {
  RequestFlags request;
  std::string policy = "default";
  bool json = false;
};

Expected<int> scan_file(const Flags& flags) {
  if (!flags.request.source)
    return fail("usage", "no file is named", "Run: mayfly scan FILE, or - for standard input.");
  const auto policy = Policy::load(flags.policy);
  if (!policy) return failure(policy);
  const auto request = build_request(flags.request, {}, *policy);
  if (!request) return failure(request);
  const PolicySpec& spec = spec_of(*policy);
  const std::string& file = *flags.request.source;
  const std::string language = find_language(spec, request->language);
  // An ending that no language has is not taken for Python.
  const bool by_ending = !flags.request.language && contains(file.substr(file.rfind('/') + 1), ".");
  const std::string as = by_ending          ? to_lower(file)
                         : language.empty() ? request->language
                                            : spec.languages.at(language).file;
  if (!scan::has_scanner(as)) {
    return fail("usage", "there is no scanner for " + quote(as),
                "Scan Python or JavaScript; --language says which it is.");
  }
  const auto findings =
      scan::scan_source(source_text(request->code), file == "-" ? "<stdin>" : file, as, spec);
  if (flags.json) print(dump({{"findings", findings_json(findings)}}));
  for (const Finding& finding : findings) {
    if (!flags.json) print(describe(finding) + "\n  fix: " + finding.fix);
  }
  return findings.empty() ? 0 : 1;
}

}  // namespace

Command scan_command() {
  const auto flags = std::make_shared<Flags>();
  return {
      "scan",
      "Look for shell commands, eval and their kin in Python or JavaScript; exit 1 if there are "
      "any",
      {value("FILE", flags->request.source, "The source, or - for standard input"),
       value("--language", flags->request.language, "Default: by the file's ending, else python"),
       policy_option(flags->policy), flag("--json", flags->json, "Print the findings as JSON")},
      [flags](const auto& /*rest*/) { return scan_file(*flags); }};
}

}  // namespace mayfly::cli
