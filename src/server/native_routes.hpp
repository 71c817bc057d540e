#pragma once

#include "server/dispatcher.hpp"
#include "server/protocol.hpp"

namespace mayfly::server {

/// The routes under /v1 that openapi.json describes.
[[nodiscard]] Protocol native_protocol(Dispatcher& dispatcher);

}  // namespace mayfly::server
