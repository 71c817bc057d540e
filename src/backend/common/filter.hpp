#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "mayfly/error.hpp"
#include "plan/sandbox_spec.hpp"

namespace mayfly {

/// Under `runtime: fork` the filter comes in layers, because loading a long program is slow. The
/// starter's is a guest's allowlist with the calls that make a sandbox, and all its forks inherit
/// it. Each fork then loads a short program that forbids those calls again.
struct LayeredFilters {
  std::string starter;
  std::string supervisor;
  std::string python_template;  ///< It leaves setns, which each fork of a template forbids itself.
};
/// The capabilities must not allow the calls that make a sandbox, as SYS_ADMIN does.
[[nodiscard]] Expected<LayeredFilters> compile_layered_filters(
    const std::vector<std::string>& capabilities);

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
