#include "compat/adapters.hpp"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

namespace mayfly::compat {
namespace {

struct Adapter {
  std::string_view name;
  std::vector<http::Protocol> (*make)(service::Service& service);
};

// Routes are tried in this order. E2B comes before Dify because both have /health, and only E2B's
// is marked by a header.
constexpr std::array adapters{Adapter{"mcp", mcp_protocols},
                              Adapter{"e2b", e2b_protocols},
                              Adapter{"sandboxfusion", sandboxfusion_protocols},
                              Adapter{"dify", dify_protocols},
                              Adapter{"piston", piston_protocols},
                              Adapter{"judge0", judge0_protocols}};

}  // namespace

std::vector<std::string> adapter_names() {
  std::vector<std::string> names;
  for (const Adapter& adapter : adapters) names.emplace_back(adapter.name);
  return names;
}

std::vector<http::Protocol> make_protocols(service::Service& service,
                                           const std::vector<std::string>& enabled,
                                           const std::vector<std::string>& open) {
  std::vector<http::Protocol> protocols;
  for (const Adapter& adapter : adapters) {
    if (std::ranges::count(enabled, adapter.name) == 0) continue;
    const bool is_open = std::ranges::count(open, adapter.name) > 0;
    for (http::Protocol& protocol : adapter.make(service)) {
      if (is_open) protocol.open_as = http::shared_key_name(adapter.name);
      protocols.push_back(std::move(protocol));
    }
  }
  return protocols;
}

}  // namespace mayfly::compat
