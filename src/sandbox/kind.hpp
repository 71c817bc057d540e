#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "plan/sandbox_spec.hpp"

namespace mayfly {

/// The parts of a SandboxSpec that the client of a container decides. The policy decides the rest.
/// Every value is resolved, so two requests that lead to the same spec have the same shape.
struct ContainerShape {
  std::string image{};
  Bytes memory{};
  std::int64_t nano_cpus = 0;
  std::int64_t processes = 0;
  std::vector<ScratchFolder> scratch{};
  /// If this names a Python, it is started ahead in `directory`, and waits for the code of `-c`.
  std::string python{};
  std::string directory{};

  auto operator<=>(const ContainerShape&) const = default;
};

[[nodiscard]] inline ContainerShape without_python(ContainerShape shape) {
  shape.python.clear();
  shape.directory.clear();
  return shape;
}

/// What a sandbox is asked for by: the name of one of the policy's languages, or a shape.
/// Sandboxes of one kind are interchangeable.
using SandboxKind = std::variant<std::string, ContainerShape>;

}  // namespace mayfly
