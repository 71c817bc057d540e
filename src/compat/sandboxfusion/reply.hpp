#pragma once

#include <string>
#include <string_view>

#include "base/json.hpp"
#include "mayfly/result.hpp"

/// These functions make SandboxFusion's RunCodeResponse.
namespace mayfly::compat::sandboxfusion {

/// A reply in which no step has run.
[[nodiscard]] Json reply_body(std::string_view status, const std::string& message);
/// The reply for a result, without its files.
[[nodiscard]] Json run_reply(const Result& result);

}  // namespace mayfly::compat::sandboxfusion
