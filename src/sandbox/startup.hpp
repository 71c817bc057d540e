#pragma once

#include <stop_token>
#include <string>

#include "base/fail.hpp"
#include "sandbox/sandbox.hpp"

/// Waits for what starts before any of the guest's code, and explains why it did not come up.
namespace mayfly {

/// Waits until an interpreter or a session's kernel says that it is ready.
[[nodiscard]] Expected<wire::Ready> wait_until_ready(Process& interpreter, Sandbox& sandbox,
                                                     const std::stop_token& stop);

/// `subject` is what did not come up, such as "the sandbox", and `output` is what it printed.
[[nodiscard]] Failure explain_early_end(Sandbox& sandbox, WaitEnd end, const std::string& subject,
                                        const std::string& output);

}  // namespace mayfly
