#include "runner/pipeline.hpp"

#include "audit/records.hpp"
#include "base/crypto.hpp"
#include "base/fail.hpp"
#include "policy/wasi.hpp"
#include "request/limits.hpp"
#include "request/source.hpp"
#include "runner/code_placement.hpp"
#include "runner/tool_broker.hpp"
#include "runner/tool_checks.hpp"
#include "scan/scan.hpp"

namespace mayfly {
namespace {

// The most that the host remembers of a session's names. A run that would pass it adds none.
constexpr std::size_t max_remembered_bytes = mib;
// About what a name costs in a set, beside its characters.
constexpr std::size_t name_overhead = 64;

std::size_t size_of(const scan::Names& names) {
  std::size_t bytes = 0;
  for (const auto& [name, meaning] : names.aliases) {
    bytes += name.size() + meaning.size() + name_overhead;
  }
  for (const auto* set : {&names.starred, &names.defined, &names.variables}) {
    for (const std::string& name : *set) bytes += name.size() + name_overhead;
  }
  return bytes;
}

}  // namespace

// The request has been checked, so a module's code is known to decode.
std::string source_of(const Request& request, const Commands& commands) {
  std::string source = source_text(request.code, request.unwrap_fence);
  const bool is_module = commands.runs_module && commands.compile.empty();
  return is_module ? *wasi::extract_module(source) : source;
}

Pipeline::Pipeline(Policy policy, const std::string& audit_file)
    : policy_(std::move(policy)),
      audit_(audit_file.empty() ? nullptr : audit::LogFile::shared(audit_file)) {}

Expected<void> Pipeline::check(const Request& request, bool in_session) const {
  if (auto checked = check_request(request, spec(), in_session); !checked) return checked;
  if (auto checked = check_files(request); !checked) return checked;
  return check_tools(request, spec());
}

Expected<void> Pipeline::check_files(const Request& request) const {
  const Language& language = spec().languages.at(find_language(spec(), request.language));
  return check_room_for_code(request, commands_for(spec(), language));
}

Expected<void> Pipeline::record(Json record) {
  return audit_ ? audit_->append(std::move(record)) : Expected<void>();
}

Expected<void> Pipeline::check_audit() {
  return audit_ ? audit_->check_writable() : Expected<void>();
}

Expected<void> Pipeline::record_start(Json start) {
  if (auto writable = check_audit(); !writable) return writable;
  return record(std::move(start));
}

Expected<void> Pipeline::record_run_start(const std::string& id, const Request& request,
                                          const SessionContext* session) {
  if (!audit_) return {};
  Json start = audit::start_record(id, request, policy_);
  if (session != nullptr) start["session"] = session->id;
  return record_start(std::move(start));
}

Expected<void> Pipeline::record_end(const Job& job, const Result& result,
                                    const Expected<void>& ran) {
  if (!audit_) return {};
  Json end = ran ? audit::result_record(result) : audit::error_record(result, ran.error());
  if (job.request.stdin_fd) {
    end["piped_stdin"] = {{"size", job.piped_input.size()}, {"sha256", job.piped_input.sha256()}};
  }
  return record(std::move(end));
}

bool Pipeline::passes_scan(const Job& job, const SessionContext* session, Result& result) const {
  scan::Names names = session != nullptr ? session->names : scan::Names();
  const Language& language = spec().languages.at(job.language);
  result.findings = scan::scan_request(job.source, job.request.files, language, spec(), &names);
  if (spec().scan == ScanMode::reject && !result.findings.empty()) return false;
  if (session != nullptr && size_of(names) <= max_remembered_bytes) {
    session->names = std::move(names);
  }
  return true;
}

Expected<Result> Pipeline::run(const Request& request, const OutputCallback& on_output,
                               const std::stop_token& stop, const Executor& executor,
                               const SessionContext* session) {
  const bool in_session = session != nullptr;
  if (const auto checked = check(request, in_session); !checked) {
    std::ignore = record(audit::refusal_record(request, checked.error()));
    return failure(checked);
  }
  Result result;
  result.id = random_hex(16);
  if (const auto logged = record_run_start(result.id, request, session); !logged)
    return failure(logged);

  const std::string language = find_language(spec(), request.language);
  Commands commands = commands_for(spec(), spec().languages.at(language));
  const std::string source = source_of(request, commands);
  PipedInput piped_input(request.stdin_fd);
  const RunLog log = run_log(result.id);
  std::optional<ToolBroker> tools;
  if (!request.tools.empty()) tools.emplace(request.tools, log);
  const Job job{.request = request,
                .limits = spec().limits,
                .language = language,
                .commands = std::move(commands),
                .source = source,
                .piped_input = piped_input,
                .on_output = on_output,
                .stop = stop,
                .record_egress = log.egress_recorder(),
                .tools = tools ? &*tools : nullptr};

  if (in_session) result.session_alive = true;
  // The executor replaces this status with its verdict.
  result.status = Status::rejected;
  Expected<void> ran;
  try {
    if (passes_scan(job, session, result)) ran = executor(job, result);
  } catch (...) {
    // The caller's callback may throw, and the run's start must still get its end in the log.
    std::ignore = record_end(job, result, cancelled());
    throw;
  }

  const Expected<void> finished =
      log.finish(ran, [&](const auto& outcome) { return record_end(job, result, outcome); });
  if (!finished) return failure(finished);
  return result;
}

}  // namespace mayfly
