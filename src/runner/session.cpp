#include "runner/session.hpp"

#include <fmt/core.h>

#include "audit/records.hpp"
#include "base/crypto.hpp"
#include "base/fail.hpp"
#include "base/finding_json.hpp"
#include "request/limits.hpp"
#include "scan/scan.hpp"

namespace mayfly {
namespace {

using wire::Access;

constexpr std::size_t max_contexts = 64;

Expected<void> check_options(const SessionOptions& options, const PolicySpec& policy) {
  if (options.max_age <= 0ms || options.max_age > 24h || options.idle_timeout <= 0ms ||
      options.idle_timeout > 24h) {
    return fail("invalid_request",
                "a session's idle timeout or maximum age is not between 1ms and 24h",
                "Give a time in that range.");
  }
  if (!options.id_prefix.empty() &&
      (options.id_prefix.size() > 64 || !is_word(options.id_prefix, "._-"))) {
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

Expected<void> check_access(const Access& access, const File* file, const PolicySpec& policy) {
  for (const std::string& path :
       {access.path, access.kind == Access::move ? access.target : access.path}) {
    if ((is_sandbox_path(path) && is_utf8(path)) || (access.kind == Access::list && path.empty()))
      continue;
    return fail(
        "invalid_request", fmt::format("the path {} is malformed", quote(path)),
        "Use a UTF-8 path such as in/a.csv, of at most 1024 bytes, with no '.' or '..' part.");
  }
  if (file != nullptr && std::ssize(file->content) > policy.filesystem.workspace.count) {
    return fail(
        "request_too_large",
        "the file is larger than the workspace's " + format_size(policy.filesystem.workspace),
        "Send less, or raise filesystem.workspace in the policy.");
  }
  // Renaming would bring in source that the scan has not seen.
  if (policy.scan == ScanMode::reject && scan::is_code(access.target)) {
    return fail("file_refused",
                "the policy has 'scan: reject', so no file may be given a source's name",
                "Put the file under that name.");
  }
  const auto findings = file != nullptr ? scan::scan_file(*file, policy) : std::vector<Finding>();
  if (findings.empty()) return {};
  return fail("file_refused", "the scan refuses the file: " + describe(findings.front()),
              findings.front().fix);
}

Json session_end_record(const std::string& id, const std::string& reason) {
  return {{"event", "session_end"}, {"session", id}, {"reason", reason}};
}

constexpr auto nothing = [](auto&& /*accessed*/) {};

}  // namespace

Expected<std::shared_ptr<Session::Impl>> Session::Impl::open(
    const std::shared_ptr<Pipeline>& pipeline, Pool& pool, SessionOptions options,
    const std::stop_token& stop) {
  const PolicySpec& policy = pipeline->spec();
  if (const auto checked = check_options(options, policy); !checked) return failure(checked);
  options.language = find_language(policy, options.language);
  const auto lifetime = std::chrono::ceil<std::chrono::seconds>(options.max_age);
  if (const auto writable = pipeline->check_audit(); !writable) return failure(writable);
  const auto loan = pool.take(options.language, stop, lifetime);
  if (!loan) return failure(loan);
  Sandbox& sandbox = (*loan)->sandbox();
  const auto kept =
      keep(sandbox, policy.languages.at(options.language), lifetime + startup_limit, stop);
  if (!kept) return failure(kept);
  const std::string id = options.id_prefix + random_hex(16);
  const auto logged = pipeline->record({{"event", "session_start"},
                                        {"session", id},
                                        {"caller", options.caller},
                                        {"end_user", options.end_user},
                                        {"policy", policy.name},
                                        {"policy_hash", pipeline->policy().hash()},
                                        {"language", options.language},
                                        {"env", audit::names_of(options.env)},
                                        {"sandbox_id", sandbox.lease->id()}});
  if (!logged) return failure(logged);
  try {
    return std::make_shared<Impl>(pipeline, id, options, **loan);
  } catch (const std::system_error& cause) {
    std::ignore = pipeline->record(session_end_record(id, "it could not be started"));
    return no_thread(cause);
  }
}

Session::Impl::Impl(std::shared_ptr<Pipeline> pipeline, std::string id,
                    const SessionOptions& options, Pool::Loan& loan)
    : pipeline_(std::move(pipeline)),
      id_(std::move(id)),
      options_(options),
      warm_(loan.warm()),
      kept_(loan.release(), options, pipeline_->spec().limits, [this](const std::string& reason) {
        std::ignore = pipeline_->record(session_end_record(id_, reason));
      }) {}

bool Session::Impl::is_for_kernel(const Request& request) const {
  const PolicySpec& policy = pipeline_->spec();
  return find_language(policy, request.language) == options_.language &&
         is_python(policy.languages.at(options_.language));
}

Request Session::Impl::completed(Request request) const {
  if (request.language.empty()) request.language = options_.language;
  if (request.end_user.empty()) request.end_user = options_.end_user;
  if (request.caller.empty()) request.caller = options_.caller;
  if (!is_for_kernel(request)) request.env.insert(options_.env.begin(), options_.env.end());
  return request;
}

Expected<void> Session::Impl::check(const Request& request) const {
  if (kept_.ended().stop_requested()) return Failure(kept_.ended_error());
  if (const std::lock_guard lock(mutex_);
      contexts_.size() >= max_contexts && !contexts_.contains(request.context)) {
    return fail("invalid_request", fmt::format("the session has {} contexts already", max_contexts),
                "Use one of them, or another session.");
  }
  return check_request(completed(request), pipeline_->spec(), true);
}

void Session::Impl::forget(const std::string& context) {
  const std::lock_guard lock(mutex_);
  if (contexts_.erase(context) > 0) forgotten_.push_back(context);
}

Expected<Result> Session::Impl::run(const Request& given, const OutputCallback& on_output,
                                    const std::stop_token& stop) {
  if (running_.exchange(true)) {
    return session_busy();
  }
  const auto leave = [](std::atomic<bool>* running) { *running = false; };
  const std::unique_ptr<std::atomic<bool>, decltype(leave)> running(&running_, leave);
  if (const auto checked = check(given); !checked) {
    std::ignore = pipeline_->record(audit::refusal_record(given, checked.error()));
    return failure(checked);
  }
  const auto turn = kept_.take_turn(stop);
  if (!turn) return failure(turn);
  const Pipeline::Within within{id_, names_};
  return pipeline_->run(
      completed(given), on_output, (*turn)->stop(),
      [&](const std::string& /*language*/, Job& job, Result& result) {
        return execute_in_turn(**turn, job, result);
      },
      &within);
}

Expected<void> Session::Impl::execute_in_turn(KeptSandbox::Turn& turn, Job& job, Result& result) {
  if (is_for_kernel(job.request)) {
    const std::lock_guard lock(mutex_);
    contexts_.insert(job.request.context);
    job.cell = {job.request.context,           job.request.directory,   {}, {},
                std::exchange(forgotten_, {}), entries_of(options_.env)};
  }
  job.abort = kept_.ended();
  result.warm = std::exchange(warm_, true);
  auto ran = execute(turn.sandbox(), job, result);
  if (!ran && ran.error().code == "start_failed" && !turn.sandbox().finished)
    kept_.end("its sandbox died");
  if (!ran && job.abort.stop_requested()) return Failure(kept_.ended_error());
  if (!ran && job.cell && result.peak_memory_bytes == 0) {
    // The kernel has not heard of them.
    const std::lock_guard lock(mutex_);
    forgotten_.insert(forgotten_.end(), job.cell->forget.begin(), job.cell->forget.end());
  }
  result.session_alive = turn.sandbox().finished;
  if (ran && !turn.sandbox().finished) {
    kept_.end(result.status == Status::memory_limit ? "it ran out of memory"
              : result.exit_code                    ? "its interpreter or its supervisor ended"
                                 : "its code did not stop when it was interrupted");
    result.warnings.push_back(kept_.ended_error().message);
  }
  return ran;
}

Expected<void> Session::Impl::record_access(const Access& access, const File* file,
                                            const Accessed* got) {
  constexpr std::array actions{"put", "get", "list", "remove", "make_folder", "move"};
  Json record = file != nullptr  ? audit::digest(file->content)
                : got != nullptr ? audit::digest(got->content)
                                 : Json::object();
  record.update({{"event", "file"},
                 {"session", id_},
                 {"action", actions.at(access.kind)},
                 {"path", access.path}});
  if (access.kind == Access::move) record["target"] = access.target;
  return pipeline_->record(std::move(record));
}

Expected<Accessed> Session::Impl::access(Access access, const std::stop_token& stop,
                                         const File* file) {
  if (const auto checked = check_access(access, file, pipeline_->spec()); !checked)
    return failure(checked);
  const auto turn = kept_.take_turn(stop);
  if (!turn) return failure(turn);
  const bool getting = access.kind == Access::get;
  if (getting) access.limit = pipeline_->spec().limits.files.count;
  if (!getting && access.kind != Access::list) {
    if (const auto logged = record_access(access, file, nullptr); !logged) return failure(logged);
  }
  Sandbox& sandbox = (*turn)->sandbox();
  if (file != nullptr) {
    sandbox.channel.send(wire::Type::file,
                         wire::encode(wire::FileHeader{file->path, std::ssize(file->content)}));
    sandbox.channel.send_chunks(wire::Type::file_data, file->content);
  }
  auto accessed = access_files(sandbox, access, (*turn)->stop());
  if (!sandbox.finished) kept_.end("its sandbox died");
  if (!accessed && kept_.ended().stop_requested()) return Failure(kept_.ended_error());
  if (accessed && getting) {
    if (const auto logged = record_access(access, nullptr, &*accessed); !logged)
      return failure(logged);
  }
  return accessed;
}

Session::Session(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}
Session::~Session() {
  if (impl_) close();
}
Session::Session(Session&& other) noexcept = default;
Session& Session::operator=(Session&& other) noexcept {
  const Session old(std::exchange(impl_, std::move(other.impl_)));
  return *this;
}

const std::string& Session::id() const { return impl_->id(); }
bool Session::alive() const { return !impl_->kept().ended().stop_requested(); }
void Session::close() { impl_->kept().end("it was closed"); }
void Session::forget(const std::string& context) { impl_->forget(context); }
Expected<void> Session::check(const Request& request) const { return impl_->check(request); }

Expected<Result> Session::run(const Request& request, const OutputCallback& on_output,
                              const std::stop_token& stop) {
  return impl_->run(request, on_output, stop);
}

Expected<void> Session::put_file(const File& file, const std::stop_token& stop) {
  return impl_->access({Access::nothing, file.path}, stop, &file).map(nothing);
}

Expected<std::string> Session::get_file(const std::string& path, const std::stop_token& stop) {
  return impl_->access({Access::get, path}, stop).map([](Accessed&& got) {
    return std::move(got.content);
  });
}

Expected<std::vector<FileInfo>> Session::list_files(const std::string& path, int depth,
                                                    const std::stop_token& stop) {
  return impl_->access({Access::list, path, "", std::max(depth, 0)}, stop).map([](Accessed&& got) {
    return std::move(got.entries);
  });
}

Expected<void> Session::remove_file(const std::string& path, const std::stop_token& stop) {
  return impl_->access({Access::remove, path}, stop).map(nothing);
}

Expected<void> Session::move_file(const std::string& from, const std::string& to,
                                  const std::stop_token& stop) {
  return impl_->access({Access::move, from, to}, stop).map(nothing);
}

Expected<void> Session::make_folder(const std::string& path, const std::stop_token& stop) {
  return impl_->access({Access::make_folder, path}, stop).map(nothing);
}

}  // namespace mayfly
