#pragma once

#include <string>

namespace mayfly::supervisor {

/// Watches a cgroup v2 folder, whose path ends in a slash and which need not exist yet. It causes
/// an OOM kill there whenever the cgroup thrashes.
///
/// A program that is almost out of memory leaves no room for its own code. The kernel then drops
/// that code and reads it again without end, and counts this as progress. On a virtual machine's
/// slow disk, the program would reach its timeout before the kernel killed it.
[[noreturn]] void watch_for_thrashing(const std::string& cgroup);

}  // namespace mayfly::supervisor
