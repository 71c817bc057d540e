#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "mayfly/error.hpp"
#include "plan/sandbox_spec.hpp"

namespace mayfly {

/// Compiles the seccomp programs for guests on the host's kernel, once for each set of
/// capabilities. A program is an allowlist, and each capability adds the calls that it is for.
/// Thread-safe.
class FilterCache {
 public:
  /// Returns an empty program if the spec's runtime has a kernel of its own. Every other sandbox
  /// needs one, since an engine's own filter may be off or may allow more than mayfly's does.
  [[nodiscard]] Expected<std::string> filter_for(const SandboxSpec& spec);

 private:
  std::mutex mutex_;
  std::map<std::vector<std::string>, std::string> programs_;  // The keys are capabilities.
};

}  // namespace mayfly
