#include "runner/session.hpp"

#include <fmt/core.h>

#include "audit/records.hpp"
#include "base/crypto.hpp"
#include "base/fail.hpp"
#include "base/scope_exit.hpp"
#include "base/text.hpp"
#include "policy/runtime_traits.hpp"
#include "request/limits.hpp"
#include "runner/execution.hpp"
#include "runner/kernel.hpp"
#include "sandbox/startup.hpp"

namespace mayfly {
namespace {

constexpr std::size_t max_contexts = 64;
constexpr std::size_t max_id_prefix = 64;

bool is_valid_duration(Millis duration) { return duration > 0ms && duration <= 24h; }

Expected<void> check_options(const SessionOptions& options, const PolicySpec& policy) {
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

// Readies a sandbox that has seen no code. It gives the kernel, or null if the language has none.
Expected<std::unique_ptr<Process>> prepare(Sandbox& sandbox, std::chrono::seconds lifetime,
                                           const std::stop_token& stop) {
  sandbox.expire_within(lifetime + startup_limit);
  if (sandbox.spec().commands.is_python) return start_kernel(sandbox, stop);
  if (sandbox.is_alive()) return nullptr;
  return explain_early_end(sandbox, WaitEnd::lost, "the sandbox", "");
}

Json session_start_record(const std::string& id, const SessionOptions& options,
                          const Policy& policy, const Sandbox& sandbox) {
  return {{"event", "session_start"},          {"session", id},
          {"caller", options.caller},          {"end_user", options.end_user},
          {"policy", policy.name()},           {"policy_hash", policy.hash()},
          {"language", options.language},      {"env", audit::names_of(options.env)},
          {"sandbox_id", sandbox.lease().id()}};
}

Json session_end_record(const std::string& id, const std::string& reason) {
  return {{"event", "session_end"}, {"session", id}, {"reason", reason}};
}

// Says why a run has ended its session.
const char* reason_from(const Result& result) {
  if (result.status == Status::memory_limit) return "it ran out of memory";
  if (result.exit_code) return "its interpreter or its supervisor ended";
  return "its code did not stop when it was interrupted";
}

}  // namespace

Expected<std::shared_ptr<Session::Impl>> Session::Impl::open(
    const std::shared_ptr<Pipeline>& pipeline, Pool& pool,
    const std::shared_ptr<SessionGroup>& group, SessionOptions options,
    const std::stop_token& stop) {
  const PolicySpec& policy = pipeline->spec();
  if (const auto checked = check_options(options, policy); !checked) return failure(checked);
  if (const auto writable = pipeline->check_audit(); !writable) return failure(writable);
  options.language = find_language(policy, options.language);

  const auto lifetime = std::chrono::ceil<std::chrono::seconds>(options.max_age);
  const auto loan = pool.take(options.language, stop, lifetime);
  if (!loan) return failure(loan);
  Sandbox& sandbox = (*loan)->sandbox();
  auto kernel = prepare(sandbox, lifetime, stop);
  if (!kernel) return failure(kernel);

  const std::string id = options.id_prefix + random_hex(16);
  const auto logged =
      pipeline->record(session_start_record(id, options, pipeline->policy(), sandbox));
  if (!logged) return failure(logged);
  try {
    SessionSandbox::Parts parts{(*loan)->release(), std::move(*kernel), group};
    return std::make_shared<Impl>(pipeline, id, options, (*loan)->warm(), std::move(parts));
  } catch (const std::system_error& cause) {
    std::ignore = pipeline->record(session_end_record(id, "it could not be started"));
    return no_thread(cause);
  }
}

Session::Impl::Impl(std::shared_ptr<Pipeline> pipeline, std::string id,
                    const SessionOptions& options, bool warm, SessionSandbox::Parts parts)
    : pipeline_(std::move(pipeline)),
      id_(std::move(id)),
      options_(options),
      has_kernel_(parts.kernel != nullptr),
      next_run_is_warm_(warm),
      memory_in_use_(has_kernel_ ? parts.kernel->status().ready->memory : 0),
      sandbox_(std::move(parts), options, pipeline_->spec().limits,
               [this](const std::string& reason) {
                 std::ignore = pipeline_->record(session_end_record(id_, reason));
               }) {}

bool Session::Impl::runs_in_kernel(const Request& request) const {
  return has_kernel_ && find_language(pipeline_->spec(), request.language) == options_.language;
}

Request Session::Impl::with_defaults(Request request) const {
  if (request.language.empty()) request.language = options_.language;
  if (request.end_user.empty()) request.end_user = options_.end_user;
  if (request.caller.empty()) request.caller = options_.caller;
  // The kernel gets the session's variables only once, because its code may change them.
  if (!runs_in_kernel(request)) request.env.insert(options_.env.begin(), options_.env.end());
  return request;
}

Expected<void> Session::Impl::check(const Request& request) const {
  if (sandbox_.has_ended()) return Failure(sandbox_.ended_error());
  std::unique_lock lock(mutex_);
  const bool has_room = contexts_.size() < max_contexts || contexts_.contains(request.context);
  lock.unlock();
  if (!has_room) {
    return fail("invalid_request", fmt::format("the session has {} contexts already", max_contexts),
                "Use one of them, or another session.");
  }
  return check_request(with_defaults(request), pipeline_->spec(), /*in_session=*/true);
}

void Session::Impl::forget(const std::string& context) {
  const std::lock_guard lock(mutex_);
  if (contexts_.erase(context) > 0) forgotten_contexts_.push_back(context);
}

Expected<Result> Session::Impl::run(const Request& request, const OutputCallback& on_output,
                                    const std::stop_token& stop) {
  const bool was_running = is_running_.exchange(true);
  if (was_running) return session_busy();
  const ScopeExit finish([this] { is_running_ = false; });

  if (const auto checked = check(request); !checked) {
    std::ignore = pipeline_->record(audit::refusal_record(request, checked.error()));
    return failure(checked);
  }
  const auto turn = sandbox_.take_turn(stop);
  if (!turn) return failure(turn);
  const Pipeline::SessionContext session{id_, names_};
  const auto executor = [&](const Job& job, Result& result) {
    return execute_in_turn(**turn, job, result);
  };
  return pipeline_->run(with_defaults(request), on_output, (*turn)->stop(), executor, &session);
}

RunOutcome Session::Impl::run_cell(SessionSandbox::Turn& turn, const Job& job, Result& result) {
  std::unique_lock lock(mutex_);
  contexts_.insert(job.request.context);
  wire::Texts to_forget;
  to_forget.swap(forgotten_contexts_);
  lock.unlock();

  const RunContext context{memory_in_use_, turn.kernel(), sandbox_.end_token()};
  const RunSteps steps = cell_steps(job, options_.env, to_forget);
  RunOutcome outcome = execute(turn.sandbox(), job, steps, context, result);
  if (!outcome.has_started) {
    // The kernel has not seen the cell, so the next one must tell it which contexts to drop.
    lock.lock();
    forgotten_contexts_.insert(forgotten_contexts_.end(), to_forget.begin(), to_forget.end());
  }
  return outcome;
}

RunOutcome Session::Impl::run_program(SessionSandbox::Turn& turn, const Job& job, Result& result) {
  const RunContext context{.memory_in_use = memory_in_use_, .abort = sandbox_.end_token()};
  RunOutcome outcome = execute(turn.sandbox(), job, session_program_steps(job), context, result);
  turn.sandbox().withdraw_temporary_file();
  return outcome;
}

Expected<void> Session::Impl::execute_in_turn(SessionSandbox::Turn& turn, const Job& job,
                                              Result& result) {
  result.warm = next_run_is_warm_;
  next_run_is_warm_ = true;
  const RunOutcome outcome =
      runs_in_kernel(job.request) ? run_cell(turn, job, result) : run_program(turn, job, result);
  memory_in_use_ = outcome.memory_in_use;
  const bool is_sound = turn.is_sound();
  result.session_alive = is_sound;
  if (outcome.status) {
    if (is_sound) return {};
    sandbox_.end(reason_from(result));
    result.warnings.push_back(sandbox_.ended_error().message);
    return {};
  }
  if (!is_sound && !outcome.has_started) sandbox_.end("its sandbox died");
  if (sandbox_.has_ended()) return Failure(sandbox_.ended_error());
  return outcome.status;
}

Session::Session(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}
Session::~Session() {
  if (impl_) close();
}
Session::Session(Session&& other) noexcept = default;
Session& Session::operator=(Session&& other) noexcept {
  if (this == &other) return *this;
  if (impl_) close();
  impl_ = std::move(other.impl_);
  return *this;
}

const std::string& Session::id() const { return impl_->id(); }
bool Session::alive() const { return !impl_->sandbox().has_ended(); }
void Session::close() { impl_->sandbox().end("it was closed"); }
void Session::forget(const std::string& context) { impl_->forget(context); }
Expected<void> Session::check(const Request& request) const { return impl_->check(request); }

Expected<Result> Session::run(const Request& request, const OutputCallback& on_output,
                              const std::stop_token& stop) {
  return impl_->run(request, on_output, stop);
}

Expected<void> Session::put_file(const File& file, const std::stop_token& stop) {
  return impl_->files().put(file, stop);
}

Expected<std::string> Session::get_file(const std::string& path, const std::stop_token& stop) {
  return impl_->files().get(path, stop);
}

Expected<std::vector<FileInfo>> Session::list_files(const std::string& path, int depth,
                                                    const std::stop_token& stop) {
  return impl_->files().list(path, depth, stop);
}

Expected<void> Session::remove_file(const std::string& path, const std::stop_token& stop) {
  return impl_->files().remove(path, stop);
}

Expected<void> Session::move_file(const std::string& from, const std::string& to,
                                  const std::stop_token& stop) {
  return impl_->files().move(from, to, stop);
}

Expected<void> Session::make_folder(const std::string& path, const std::stop_token& stop) {
  return impl_->files().make_folder(path, stop);
}

}  // namespace mayfly
