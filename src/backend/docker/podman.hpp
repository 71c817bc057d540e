#pragma once

#include <set>
#include <string>

#include "base/json.hpp"

/// These functions cover the ways in which Podman's API differs from Docker's.
namespace mayfly::docker::podman {

/// Makes the reply to GET /info say which runtime and which limits mayfly can have there.
void correct_info(Json& info);

/// Returns a create body that gives the same sandbox on Podman as `body` does on Docker.
[[nodiscard]] Json adapt_create_body(Json body);

/// Returns an inspected container with its values spelt as Docker would. `libpod_reply` is the
/// reply of Podman's own inspect call, which alone names the runtime.
[[nodiscard]] Json normalize_inspect_reply(Json inspected, const Json& libpod_reply,
                                           const Json& body);

/// Returns the fields that Podman's reply lacks. The supervisor reports the masked and read-only
/// paths, and the cgroup that it sees. Podman ends the input when the stream closes, whatever
/// StdinOnce says.
[[nodiscard]] const std::set<std::string>& unreported_fields();

constexpr const char* how_to_choose_runtime =
    "Podman starts every container with its default runtime, so list that one in the policy. It "
    "does not report gVisor's kills for memory: for runsc, use --engine oci.";

}  // namespace mayfly::docker::podman
