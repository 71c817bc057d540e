#pragma once

#include <memory>
#include <string>
#include <vector>

#include "compat/e2b/sandbox.hpp"

namespace mayfly::compat::e2b {

class SandboxTable;

/// The calls that create, find, pause and end sandboxes. They show a key.
[[nodiscard]] std::vector<Route> control_routes(Service& service,
                                                const std::shared_ptr<SandboxTable>& table);

/// A call into one sandbox. It names the sandbox in a header, and shows the sandbox's token.
struct SandboxRoute {
  std::string method;
  std::string pattern;
  Expected<Response> (*answer)(Service& service, Exchange& exchange, const Sandbox& sandbox);
};

// These two groups are plain HTTP.
[[nodiscard]] std::vector<SandboxRoute> code_routes();
[[nodiscard]] std::vector<SandboxRoute> file_routes();

// These two groups use the Connect protocol.
[[nodiscard]] std::vector<SandboxRoute> filesystem_routes();
[[nodiscard]] std::vector<SandboxRoute> process_routes();

}  // namespace mayfly::compat::e2b
