#pragma once

#include "base/embedded.hpp"
#include "server/exchange.hpp"

namespace mayfly {
/// openapi.json, then playground.html.
EmbeddedFiles server_files();
}  // namespace mayfly

namespace mayfly::server {

[[nodiscard]] Response openapi_document();
[[nodiscard]] Response playground_page();

}  // namespace mayfly::server
