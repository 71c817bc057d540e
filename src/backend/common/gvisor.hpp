#pragma once

#include <string>
#include <string_view>

#include "backend/common/checkup.hpp"

/// What mayfly tells users about getting gVisor, whichever engine starts it.
namespace mayfly::gvisor {

/// The name of gVisor's runtime in a policy, and its usual entry in daemon.json.
constexpr const char* usual_entry = "runsc";
/// The entry that mayfly advises, and prefers to the usual one.
constexpr const char* own_entry = "runsc-mayfly";

constexpr const char* how_to_install =
    "Install gVisor from its own apt repository (gvisor.dev/docs/user_guide/install) or from "
    "bookworm-backports; Debian 12's and Ubuntu 24.04's own packages are too old.";

/// This command leaves the usual entry alone, since other containers may need its network.
constexpr const char* how_to_register =
    "sudo runsc install --runtime=runsc-mayfly -- --network=none && sudo systemctl reload docker";

/// Whether what `runsc --version` printed names a release with faults that guests meet.
[[nodiscard]] bool is_too_old(std::string_view version);

/// Asks the program on this host for its version, and adds a warning if it is too old.
void examine_version(const std::string& program, Checkup& checkup);

}  // namespace mayfly::gvisor
