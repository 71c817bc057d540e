#include "runner/session_start.hpp"

#include "base/fail.hpp"
#include "base/text.hpp"
#include "policy/runtime_traits.hpp"
#include "request/limits.hpp"
#include "runner/kernel.hpp"
#include "sandbox/startup.hpp"

namespace mayfly {
namespace {

constexpr std::size_t max_id_prefix = 64;

bool is_valid_duration(Millis duration) { return duration > 0ms && duration <= 24h; }

// Gives the kernel, or null if the language has none.
Expected<std::unique_ptr<Process>> start_kernel_if_any(Sandbox& sandbox,
                                                       const std::stop_token& stop) {
  if (sandbox.spec().commands.is_python) return start_kernel(sandbox, stop);
  if (sandbox.is_alive()) return nullptr;
  return explain_early_end(sandbox, WaitEnd::lost, "the sandbox", "");
}

}  // namespace

Expected<void> check_session_options(const SessionOptions& options, const PolicySpec& policy) {
  if (runs_modules(policy)) {
    return fail("policy_unsupported", "the runtime wasm has no sessions",
                "Send single runs, or use a policy with another runtime.");
  }
  if (!is_valid_duration(options.max_age) || !is_valid_duration(options.idle_timeout)) {
    return fail("invalid_request",
                "a session's idle timeout or maximum age is not between 1ms and 24h",
                "Give a time in that range.");
  }
  if (!options.id_prefix.empty() &&
      (options.id_prefix.size() > max_id_prefix || !is_word(options.id_prefix, "._-"))) {
    return fail("invalid_request",
                "the id_prefix " + quote(options.id_prefix) + " does not fit in a URL",
                "Use at most 64 letters, digits and . _ -");
  }
  return check_request({.language = options.language,
                        .env = options.env,
                        .end_user = options.end_user,
                        .caller = options.caller},
                       policy);
}

Expected<std::shared_ptr<KernelSandbox>> start_session_sandbox(Pool& pool,
                                                               const std::string& language,
                                                               Millis lifetime,
                                                               const std::stop_token& stop) {
  const auto seconds = std::max(std::chrono::ceil<std::chrono::seconds>(lifetime), 1s);
  const auto loan = pool.take(language, stop, seconds);
  if (!loan) return failure(loan);
  Sandbox& sandbox = (*loan)->sandbox();
  sandbox.expire_within(seconds + startup_limit);
  auto kernel = start_kernel_if_any(sandbox, stop);
  if (!kernel) return failure(kernel);
  return std::make_shared<KernelSandbox>((*loan)->release(), std::move(*kernel), (*loan)->warm());
}

}  // namespace mayfly
