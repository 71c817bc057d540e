#pragma once

#include "base/json.hpp"
#include "wire/confinement.hpp"

/// Where Podman's API differs from Docker's.
namespace mayfly::docker::podman {

/// Makes the reply to GET /info say which runtime and which limits mayfly can have there.
void correct_info(Json& info);

/// A create body that gives the same sandbox as this one does on Docker.
[[nodiscard]] Json translate(Json body);

/// An inspected container as Docker would show it. What Podman does not tell is taken from the
/// body, and left to the supervisor's report.
[[nodiscard]] Json respell(Json inspected, const Json& body);

/// The first frame to the supervisor of a translated body. Podman's filter lets user namespaces and
/// keyrings through, and it adds variables, the host's proxies among them.
[[nodiscard]] Expected<wire::Confinement> confinement(const Json& body, const Json& inspected);

constexpr const char* how_to_choose_runtime =
    "Podman starts every container with its default runtime, so list that one in the policy. It "
    "does not report gVisor's kills for memory: for runsc, use --engine oci.";

}  // namespace mayfly::docker::podman
