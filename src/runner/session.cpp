#include "runner/session.hpp"

#include "audit/records.hpp"
#include "base/crypto.hpp"
#include "base/fail.hpp"
#include "base/scope_exit.hpp"
#include "request/limits.hpp"
#include "runner/session_parts.hpp"

namespace mayfly {
namespace {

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

// Says why a run has cost its session the sandbox.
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
  if (const auto checked = check_session_options(options, policy); !checked)
    return failure(checked);
  if (const auto writable = pipeline->check_audit(); !writable) return failure(writable);
  options.language = find_language(policy, options.language);
  auto first = start_session_sandbox(pool, options.language, options.max_age, stop);
  if (!first) return failure(first);

  const std::string id = options.id_prefix + random_hex(16);
  const auto logged =
      pipeline->record(session_start_record(id, options, pipeline->policy(), (*first)->sandbox()));
  if (!logged) return failure(logged);
  try {
    return std::make_shared<Impl>(pipeline, pool, group, id, options, std::move(*first));
  } catch (const std::system_error& cause) {
    std::ignore = pipeline->record(session_end_record(id, "it could not be started"));
    return no_thread(cause);
  }
}

Session::Impl::Impl(std::shared_ptr<Pipeline> pipeline, Pool& pool,
                    std::shared_ptr<SessionGroup> group, std::string id,
                    const SessionOptions& options, std::shared_ptr<KernelSandbox> first)
    : pipeline_(std::move(pipeline)),
      pool_(pool),
      id_(std::move(id)),
      options_(options),
      runs_(options_, *first),
      sandbox_(std::move(first), std::move(group), options, pipeline_->spec(),
               {.start_another = std::bind_front(&Impl::start_another_sandbox, this),
                .on_end = [this](const std::string& reason) {
                  std::ignore = pipeline_->record(session_end_record(id_, reason));
                }}) {}

Expected<std::shared_ptr<KernelSandbox>> Session::Impl::start_another_sandbox(
    const std::string& loss, Millis lifetime, const std::stop_token& stop) {
  auto next = start_session_sandbox(pool_, options_.language, lifetime, stop);
  if (!next) return next;
  const auto logged = pipeline_->record({{"event", "session_restart"},
                                         {"session", id_},
                                         {"reason", loss},
                                         {"sandbox_id", (*next)->sandbox().lease().id()}});
  if (!logged) return failure(logged);
  runs_.start_over(**next);
  return next;
}

Request Session::Impl::with_defaults(Request request) const {
  if (request.language.empty()) request.language = options_.language;
  if (request.end_user.empty()) request.end_user = options_.end_user;
  if (request.caller.empty()) request.caller = options_.caller;
  // An interpreter gets the session's variables only once, because its code may change them.
  if (runs_.context_kind_for(request, pipeline_->spec()) == ContextKind::none) {
    request.env.insert(options_.env.begin(), options_.env.end());
  }
  return request;
}

Expected<void> Session::Impl::check(const Request& request) const {
  if (sandbox_.has_ended()) return Failure(sandbox_.ended_error());
  const Request whole = with_defaults(request);
  if (runs_.context_kind_for(whole, pipeline_->spec()) != ContextKind::none) {
    if (auto has_room = runs_.contexts().check_room_for(whole.context); !has_room) return has_room;
  }
  return pipeline_->check(whole, /*in_session=*/true);
}

void Session::Impl::forget(const std::string& context) { runs_.contexts().forget(context); }

Expected<Result> Session::Impl::run(const Request& request, const OutputCallback& on_output,
                                    const std::stop_token& stop) {
  const bool was_running = is_running_.exchange(true);
  if (was_running) return session_busy();
  const ScopeExit finish([this] { is_running_ = false; });

  if (const auto checked = check(request); !checked) {
    std::ignore = pipeline_->record(audit::refusal_record(with_defaults(request), checked.error()));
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

Expected<void> Session::Impl::execute_in_turn(SessionSandbox::Turn& turn, const Job& job,
                                              Result& result) {
  const ContextKind kind = runs_.context_kind_for(job.request, pipeline_->spec());
  const RunOutcome outcome = runs_.execute(turn.live(), kind, job, sandbox_.end_token(), result);
  if (turn.live().is_sound()) {
    turn.save_workspace();
  } else {
    if (outcome.has_started) turn.save_uploads(job.request.files);
    if (outcome.status) {
      turn.lose_sandbox(reason_from(result));
    } else if (!outcome.has_started) {
      // If the code has started, the run keeps its own error, and the turn's end loses the sandbox.
      turn.lose_sandbox("its sandbox died");
    }
  }

  const bool is_alive = turn.live().is_sound() || (options_.restart && !sandbox_.has_ended());
  result.session_alive = is_alive;
  if (!outcome.status && sandbox_.has_ended()) return Failure(sandbox_.ended_error());
  if (!outcome.status) return outcome.status;
  if (is_alive) {
    turn.report_restart(result);
  } else {
    result.warnings.push_back(sandbox_.ended_error().message);
  }
  return {};
}

SessionParts SessionParts::of(Session& session) {
  return {.files = session.impl_->files(),
          .sandbox = session.impl_->sandbox(),
          .processes = session.impl_->processes()};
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

Expected<ProcessInfo> Session::start_process(const ProcessRequest& request,
                                             const std::stop_token& stop) {
  return impl_->processes().start(request, stop);
}

Expected<std::vector<ProcessInfo>> Session::list_processes() { return impl_->processes().list(); }

Expected<ProcessInfo> Session::get_process(int id) {
  const auto process = impl_->processes().find(id);
  if (!process) return failure(process);
  return (*process)->log().info();
}

Expected<ProcessOutput> Session::read_output(int id, std::int64_t offset, Millis patience,
                                             const std::stop_token& stop) {
  return impl_->processes().read(id, offset, patience, stop);
}

Expected<ProcessInfo> Session::wait_for_process(int id, const OutputCallback& on_output,
                                                const std::stop_token& stop) {
  return impl_->processes().wait(id, on_output, stop);
}

Expected<void> Session::write_stdin(int id, std::string_view bytes, const std::stop_token& stop) {
  const auto process = impl_->processes().find(id);
  if (!process) return failure(process);
  return (*process)->write(bytes, stop);
}

Expected<void> Session::close_stdin(int id) {
  const auto process = impl_->processes().find(id);
  if (!process) return failure(process);
  return (*process)->close_stdin();
}

Expected<void> Session::signal_process(int id, int signal) {
  const auto process = impl_->processes().find(id);
  if (!process) return failure(process);
  return (*process)->signal(signal);
}

Expected<void> Session::resize_terminal(int id, const Terminal& size) {
  const auto process = impl_->processes().find(id);
  if (!process) return failure(process);
  return (*process)->resize(size);
}

}  // namespace mayfly
