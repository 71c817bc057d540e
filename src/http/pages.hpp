#pragma once

#include "http/protocol.hpp"
#include "service/service.hpp"

namespace mayfly::http {

/// The routes that describe the server: the playground, the OpenAPI document, health, readiness
/// and metrics.
[[nodiscard]] Protocol pages_protocol(service::Service& service);

}  // namespace mayfly::http
