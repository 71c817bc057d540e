#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "server/dispatcher.hpp"
#include "server/protocol.hpp"

/// Other products' protocols, each translated to and from the dispatcher. docs/clients.md says
/// what each supports.
namespace mayfly::server {

struct Adapter {
  std::string_view name;
  std::vector<Protocol> (*make)(Dispatcher& dispatcher, Budget& budget);
};

/// In the order in which their routes are tried.
[[nodiscard]] std::span<const Adapter> adapters();

[[nodiscard]] std::vector<Protocol> dify_protocols(Dispatcher& dispatcher, Budget& budget);
[[nodiscard]] std::vector<Protocol> e2b_protocols(Dispatcher& dispatcher, Budget& budget);
[[nodiscard]] std::vector<Protocol> judge0_protocols(Dispatcher& dispatcher, Budget& budget);
[[nodiscard]] std::vector<Protocol> mcp_protocols(Dispatcher& dispatcher, Budget& budget);
[[nodiscard]] std::vector<Protocol> piston_protocols(Dispatcher& dispatcher, Budget& budget);
[[nodiscard]] std::vector<Protocol> sandboxfusion_protocols(Dispatcher& dispatcher, Budget& budget);

}  // namespace mayfly::server
