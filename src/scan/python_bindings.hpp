#pragma once

#include <string_view>
#include <vector>

#include "scan/hits.hpp"
#include "scan/tokens.hpp"

namespace mayfly::scan::python {

/// The scan's first pass. It adds what imports, definitions and assignments bind to `names`, and
/// adds a hit for each import of something that the scan watches. It may throw TooComplex.
///
/// The result has one flag for each token. A flag is set if the second pass must skip the token,
/// because it binds a name or refers to a local function.
[[nodiscard]] std::vector<bool> find_bindings(std::string_view source, const Tokens& tokens,
                                              Names& names, std::vector<Hit>& hits);

}  // namespace mayfly::scan::python
