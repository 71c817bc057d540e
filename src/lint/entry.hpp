#pragma once

#include <memory>
#include <string>

#include "lint/model.hpp"
#include "mayfly/finding.hpp"

namespace mayfly::linter {

/// A finding, with what a report shows beside it.
struct Entry {
  Finding finding;
  /// It is empty if the line is very long or could show a secret.
  std::string source_line{};
  /// It is empty unless an inline ignore covers the finding, or its rule is turned off.
  std::string ignore_reason{};
  /// The variable that gave the value, if one did.
  std::shared_ptr<const Substitution> set_by{};
  /// If the finding is about missing hardening, this is its container's subject and first line.
  std::shared_ptr<const Text> lacking_container{};
};

}  // namespace mayfly::linter
