#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "mayfly/finding.hpp"
#include "mayfly/request.hpp"
#include "policy/spec.hpp"
#include "scan/names.hpp"

namespace mayfly::scan {

/// Whether the file's extension is that of a language which can be scanned.
[[nodiscard]] bool has_scanner(std::string_view file);
/// Whether a plain import could load the file. That includes bytecode and native libraries.
[[nodiscard]] bool is_code(std::string_view file);

/// Returns the first 100 findings in a source, leaving out the rules that the policy allows.
///
/// `file` is the name that the findings show. The extension of `language_file` chooses the scanner,
/// and having no scanner for it is a finding. If `session_names` is given, it holds the names that
/// a session's earlier code has bound, and this code's names are added to it.
[[nodiscard]] std::vector<Finding> scan_source(std::string_view source, const std::string& file,
                                               std::string_view language_file,
                                               const PolicySpec& policy,
                                               Names* session_names = nullptr);

/// Scans a file that an import could load. It does so only under `scan: reject`.
[[nodiscard]] std::vector<Finding> scan_file(const File& file, const PolicySpec& policy);

/// Scans as much of a request as the policy asks for: nothing under `scan: off`, the code under
/// `warn`, and the code and the files under `reject`.
[[nodiscard]] std::vector<Finding> scan_request(std::string_view source,
                                                const std::vector<File>& files,
                                                const Language& language, const PolicySpec& policy,
                                                Names* session_names = nullptr);

}  // namespace mayfly::scan
