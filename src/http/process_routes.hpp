#pragma once

#include <vector>

#include "http/protocol.hpp"
#include "service/service.hpp"

namespace mayfly::http {

/// The routes below /v1/sessions/{id}/processes.
[[nodiscard]] std::vector<Route> process_routes(service::Service& service);

}  // namespace mayfly::http
