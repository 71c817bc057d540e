#include "backend/common/start_failure.hpp"

#include "base/text.hpp"

namespace mayfly {

Failure came_up_too_late(const std::string& subject) {
  return fail_retryable(
      "start_failed", subject + " did not come up in time",
      "Check the host's load, and that the policy's cpus suffice for its preload.");
}

Failure ended_early(Lease& lease, const std::string& subject,
                    const std::function<std::string()>& output) {
  const auto killed = lease.killed_for_memory(OomCheck::query_and_wait);
  if (!killed) return failure(killed);
  if (*killed == MemoryKill::yes) {
    return fail("start_failed", subject + " ran out of memory before any code came",
                "Raise limits.memory in the policy.");
  }
  const std::string printed = printable(trim(output()));
  if (contains(printed, "cannot preload")) {
    return fail("preload_failed", printed,
                "Use an image that has the module, or take it out of `preload`.");
  }
  std::string message = subject + " ended before any code came";
  if (!printed.empty()) message += ": " + printed;
  return fail_retryable("start_failed", message,
                        "Check the language's image and run command, and run `mayfly doctor`.");
}

}  // namespace mayfly
