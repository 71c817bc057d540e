#pragma once

#include <string_view>

#include "policy/scan_rules.hpp"

/// Knows what a notebook's `!` commands and `%` magics can run.
namespace mayfly::scan::python {

/// A command as a cell has it. Both parts point into the source.
struct MagicCall {
  std::string_view name;  ///< It is "!", "%name" or "%%name".
  std::string_view arguments;
};

/// What the scan has to do about a call.
struct MagicEffect {
  /// The call breaks this rule whatever its code is. It is null for a harmless call.
  const ScanRule* rule = nullptr;
  /// The arguments that run as Python. If there are none, only the fields in braces run.
  std::string_view code{};
  /// Whether the rest of a cell that starts with this call is Python.
  bool has_python_body = false;
};

[[nodiscard]] MagicEffect effect_of(const MagicCall& call);

/// Whether the magic saves its body in a file, and so binds none of the body's names.
[[nodiscard]] bool writes_file(std::string_view name);

}  // namespace mayfly::scan::python
