#pragma once

namespace mayfly::supervisor {

/// Reads a Spawn from the host, starts that Python, and sends the host one byte once its imports
/// are done. The host then saves the sandbox. Each sandbox that it restores goes on from here: it
/// reads a Confinement for its lifetime, and serves the host as any supervisor does.
[[noreturn]] void supervise_after_restore();

}  // namespace mayfly::supervisor
