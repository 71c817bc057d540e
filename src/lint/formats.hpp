#pragma once

#include <string>
#include <vector>

#include "lint/check_file.hpp"
#include "lint/rules.hpp"

namespace mayfly::linter {

struct Summary {
  std::vector<std::string> checked;
  std::vector<Entry> findings;
  std::vector<Entry> suppressed;
};

[[nodiscard]] std::string as_text(const Summary& summary);
[[nodiscard]] std::string as_json(const Summary& summary);
[[nodiscard]] std::string as_sarif(const Summary& summary);
/// GitHub Actions' annotations.
[[nodiscard]] std::string as_github(const Summary& summary);

/// A rule's page.
[[nodiscard]] std::string explain(const Rule& rule);

}  // namespace mayfly::linter
