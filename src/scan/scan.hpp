#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "mayfly/finding.hpp"
#include "mayfly/request.hpp"
#include "policy/spec.hpp"
#include "scan/names.hpp"

namespace mayfly::scan {

/// Whether a file with that ending is in a language that can be scanned.
[[nodiscard]] bool has_scanner(std::string_view file);
/// Whether a plain import would load it.
[[nodiscard]] bool is_code(std::string_view file);

/// The first 100 findings in a source, but for those that the policy allows. `as` is a file name
/// that tells its language; one with no scanner is a finding.
[[nodiscard]] std::vector<Finding> scan_source(std::string_view source, const std::string& file,
                                               std::string_view as, const PolicySpec& policy,
                                               Names* earlier = nullptr);

/// Under `scan: reject`, the findings in a file that an import would load; else none.
[[nodiscard]] std::vector<Finding> scan_file(const File& file, const PolicySpec& policy);

/// What the policy's `scan` calls for: nothing, the code, or the code and the request's sources.
/// `earlier` has the names of a session's earlier code, and gets this code's.
[[nodiscard]] std::vector<Finding> scan_request(std::string_view source,
                                                const std::vector<File>& files,
                                                const Language& language, const PolicySpec& policy,
                                                Names* earlier = nullptr);

}  // namespace mayfly::scan
