#pragma once

#include <string>
#include <vector>

#include "http/protocol.hpp"
#include "service/service.hpp"

/// Adapters that translate other products' protocols to and from the service. docs/clients.md says
/// what each supports.
namespace mayfly::compat {

/// The names that --compat takes.
[[nodiscard]] std::vector<std::string> adapter_names();

/// Makes the protocols of the `enabled` adapters. Those in `open` also serve callers without a key.
/// The service must outlive the protocols.
[[nodiscard]] std::vector<http::Protocol> make_protocols(service::Service& service,
                                                         const std::vector<std::string>& enabled,
                                                         const std::vector<std::string>& open);

[[nodiscard]] std::vector<http::Protocol> dify_protocols(service::Service& service);
[[nodiscard]] std::vector<http::Protocol> e2b_protocols(service::Service& service);
[[nodiscard]] std::vector<http::Protocol> judge0_protocols(service::Service& service);
[[nodiscard]] std::vector<http::Protocol> mcp_protocols(service::Service& service);
[[nodiscard]] std::vector<http::Protocol> piston_protocols(service::Service& service);
[[nodiscard]] std::vector<http::Protocol> sandboxfusion_protocols(service::Service& service);

}  // namespace mayfly::compat
