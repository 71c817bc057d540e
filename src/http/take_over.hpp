#pragma once

#include <microhttpd.h>

#include "http/exchange.hpp"

namespace mayfly::http {

/// Answers with a response that has `take_over`. If the client has asked for an upgrade, the status
/// is 101, and otherwise 200. The response must live until the request has completed.
[[nodiscard]] MHD_Result take_over_connection(const Exchange& exchange, Response& response);

}  // namespace mayfly::http
