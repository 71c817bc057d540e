#pragma once

#include <string_view>

#include "base/json.hpp"

namespace mayfly::batch {

/// Returns the grade in a reply of `POST /v1/grades`, or else the error that the reply stands for.
/// The reply may come from a proxy, or from a server that is not mayfly.
[[nodiscard]] Expected<Json> read_server_reply(long status, std::string_view body);

}  // namespace mayfly::batch
