#include "server/adapters/adapters.hpp"

#include <array>

namespace mayfly::server {

std::span<const Adapter> adapters() {
  // E2B before Dify: both have /health, and only E2B's comes with a header of its own.
  static constexpr std::array all{Adapter{"mcp", mcp_protocols},
                                  Adapter{"e2b", e2b_protocols},
                                  Adapter{"sandboxfusion", sandboxfusion_protocols},
                                  Adapter{"dify", dify_protocols},
                                  Adapter{"piston", piston_protocols},
                                  Adapter{"judge0", judge0_protocols}};
  return all;
}

}  // namespace mayfly::server
