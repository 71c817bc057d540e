#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "policy/scan_rules.hpp"
#include "scan/names.hpp"

namespace mayfly::scan {

/// One place where a source matches a rule. scan_source turns hits into findings.
struct Hit {
  const ScanRule* rule;
  const char* at;    ///< It points into the source.
  std::string what;  ///< The subject of the finding's message, such as "'os.system'".
};

// Both scanners return their hits in no particular order, and may throw TooComplex.

/// `names` holds the names of earlier code, and gets this code's names added.
[[nodiscard]] std::vector<Hit> python_hits(std::string_view source, Names& names);
[[nodiscard]] std::vector<Hit> javascript_hits(std::string_view source);

}  // namespace mayfly::scan
