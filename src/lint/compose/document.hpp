#pragma once

#include "lint/compose/budget.hpp"
#include "lint/compose/interpolate.hpp"
#include "lint/tree.hpp"

namespace mayfly::linter {

/// One YAML document of a Compose file, ready to be merged.
struct Document {
  /// The document's values, interpolated. Those with the tag !reset are left out.
  Tree values;
  /// The keys that have the tag !reset or !override, as null values in maps that are nested like
  /// the document's. Those keys are removed from whatever the document is merged into.
  Tree resets;
};

/// The root must be a map.
[[nodiscard]] Document read_document(const yaml::Node& root, const TreeFile& file,
                                     const Variables& variables, Budget& budget);

}  // namespace mayfly::linter
