#include "scan/scan.hpp"

#include "base/fail.hpp"
#include "base/finding_json.hpp"
#include "cli/command.hpp"
#include "cli/run_request.hpp"
#include "request/limits.hpp"
#include "request/source.hpp"

namespace mayfly::cli {
namespace {

struct ScanFlags {
  RequestFlags request;
  std::string policy = "default";
  bool json = false;
};

// Returns a file name whose extension tells the scanner which language the source is in.
std::string choose_language_file(const RequestFlags& flags, const std::string& requested_language,
                                 const PolicySpec& spec) {
  const std::string& path = *flags.source;
  const bool has_extension = contains(path.substr(path.rfind('/') + 1), ".");
  // A run would take an unknown extension for Python. The scan refuses it instead.
  if (!flags.language && has_extension) return to_lower(path);
  const std::string language = find_language(spec, requested_language);
  return language.empty() ? requested_language : spec.languages.at(language).file;
}

void print_findings(const std::vector<Finding>& findings, const ScanFlags& flags) {
  if (flags.json) {
    print(dump({{"findings", findings_json(findings)}}));
    return;
  }
  for (const Finding& finding : findings) print(describe(finding) + "\n  fix: " + finding.fix);
}

Expected<int> scan_file(const ScanFlags& flags) {
  if (!flags.request.source)
    return fail("usage", "no file is named", "Run: mayfly scan FILE, or - for standard input.");
  const auto policy = Policy::load(flags.policy);
  if (!policy) return failure(policy);
  const auto request = build_request(flags.request, {}, *policy);
  if (!request) return failure(request);
  const PolicySpec& spec = spec_of(*policy);
  const std::string language_file = choose_language_file(flags.request, request->language, spec);
  if (!scan::has_scanner(language_file)) {
    return fail("usage", "there is no scanner for " + quote(language_file),
                "Scan Python or JavaScript; --language says which it is.");
  }
  const std::string& path = *flags.request.source;
  const std::string shown_name = path == "-" ? "<stdin>" : path;
  const auto findings =
      scan::scan_source(source_text(request->code), shown_name, language_file, spec);
  print_findings(findings, flags);
  return findings.empty() ? 0 : 1;
}

}  // namespace

Command scan_command() {
  const auto flags = std::make_shared<ScanFlags>();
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
