#include "sandbox/startup.hpp"

#include "base/scope_exit.hpp"
#include "base/units.hpp"

namespace mayfly {
namespace {

// An error quotes this much of the end of what the interpreter printed.
constexpr std::size_t max_quoted_output = kib;

}  // namespace

Failure explain_early_end(Sandbox& sandbox, WaitEnd end, const std::string& subject,
                          const std::string& output) {
  if (end == WaitEnd::stopped) return cancelled();
  if (end == WaitEnd::deadline) return came_up_too_late(subject);
  return ended_early(sandbox.lease(), subject, [&] { return output + sandbox.diagnostics(); });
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
