#include "sandbox/startup.hpp"

#include "base/scope_exit.hpp"
#include "base/text.hpp"

namespace mayfly {
namespace {

// An error quotes this much of the end of what the interpreter printed.
constexpr std::size_t max_quoted_output = kib;

}  // namespace

Failure explain_early_end(Sandbox& sandbox, WaitEnd end, const std::string& subject,
                          const std::string& output) {
  if (end == WaitEnd::stopped) return cancelled();
  if (end == WaitEnd::deadline) {
    return fail_retryable(
        "start_failed", subject + " did not come up in time",
        "Check the host's load, and that the policy's cpus suffice for its preload.");
  }
  const auto killed = sandbox.lease().killed_for_memory(OomCheck::query_and_wait);
  if (!killed) return failure(killed);
  if (*killed == MemoryKill::yes) {
    return fail("start_failed", subject + " ran out of memory before any code came",
                "Raise limits.memory in the policy.");
  }
  const std::string printed = printable(trim(output + sandbox.diagnostics()));
  if (contains(printed, "cannot preload")) {
    return fail("preload_failed", printed,
                "Use an image that has the module, or take it out of `preload`.");
  }
  std::string message = subject + " ended before any code came";
  if (!printed.empty()) message += ": " + printed;
  return fail_retryable("start_failed", message,
                        "Check the language's image and run command, and run `mayfly doctor`.");
}

Expected<wire::Ready> wait_until_ready(Process& interpreter, Sandbox& sandbox,
                                       const std::stop_token& stop) {
  std::string output;
  interpreter.set_callbacks({.on_output = [&](Stream /*stream*/, std::string_view bytes) {
    output += bytes;
    if (output.size() > max_quoted_output) output.erase(0, output.size() - max_quoted_output);
  }});
  const ScopeExit stop_listening([&] { interpreter.set_callbacks({}); });

  const Deadline deadline = Clock::now() + startup_limit;
  while (true) {
    WaitEnd end = interpreter.advance({deadline, stop});
    const ProcessStatus status = interpreter.status();
    if (status.start_error) return Failure(*status.start_error);
    if (status.ready) return *status.ready;
    if (end == WaitEnd::satisfied && Clock::now() >= deadline) end = WaitEnd::deadline;
    if (end != WaitEnd::satisfied || status.exit) {
      return explain_early_end(sandbox, end, "the interpreter", output);
    }
  }
}

}  // namespace mayfly
