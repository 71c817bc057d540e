#pragma once

#include "backend/fit.hpp"
#include "base/json.hpp"

namespace mayfly::docker {

/// These read the engine's GET /info. Each fails where the engine lacks what the policy needs.
[[nodiscard]] Expected<void> check_platform(const Json& info);
[[nodiscard]] Expected<void> fit_limits(const PolicySpec& policy, const Json& info, Fit& fit);
[[nodiscard]] Expected<void> fit_runtime(const PolicySpec& policy, const Json& info, Fit& fit);
/// All three.
[[nodiscard]] Expected<Fit> fit_policy(const PolicySpec& policy, const Json& info);

/// How to get a runtime that the engine lacks.
[[nodiscard]] const char* advice_for(const std::string& runtime, const Json& info);

}  // namespace mayfly::docker
