#pragma once

#include "wire/confinement.hpp"

namespace mayfly::supervisor {

/// Reads a Spawn from the host, and becomes that Python. It is confined as a guest is, but keeps
/// what it needs to enter a sandbox; python/_mayfly/template.py goes on from there.
[[noreturn]] void become_template(const wire::Confinement& confinement);

}  // namespace mayfly::supervisor
