#pragma once

namespace mayfly::supervisor {

/// Makes a sandbox for each name that the host sends, and removes it when the host lets go of it;
/// see wire/fork_protocol.hpp. The starter is PID 1 above all of its sandboxes and templates, so
/// the kernel ends them when it ends. It exits when the host closes its stream.
///
/// It reads only its settings and those names. What else a sandbox is made from goes to its fork.
[[noreturn]] void run_starter();

}  // namespace mayfly::supervisor
