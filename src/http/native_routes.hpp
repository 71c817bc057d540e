#pragma once

#include "http/protocol.hpp"
#include "service/service.hpp"

namespace mayfly::http {

/// The routes under /v1 that openapi.json describes.
[[nodiscard]] Protocol native_protocol(service::Service& service);

}  // namespace mayfly::http
