#include "runner/pipeline.hpp"

#include "audit/records.hpp"
#include "base/crypto.hpp"
#include "base/fail.hpp"
#include "policy/runtime_traits.hpp"
#include "policy/wasi.hpp"
#include "request/limits.hpp"
#include "request/source.hpp"
#include "scan/scan.hpp"

namespace mayfly {
namespace {

Json egress_record(const std::string& id, const egress::Decision& decision) {
  Json record{{"event", "egress"},
              {"id", id},
              {"host", decision.destination.host},
              {"port", decision.destination.port},
              {"allowed", decision.refusal.empty()}};
  if (!decision.address.empty()) record["address"] = decision.address;
  if (!decision.refusal.empty()) record["reason"] = decision.refusal;
  return record;
}

// Bounds what the host remembers of a session; code with more names is scanned without them.
bool is_modest(const scan::Names& names) {
  std::size_t bytes = 0;
  for (const auto& [name, meaning] : names.aliases) bytes += name.size() + meaning.size() + 64;
  for (const auto* set : {&names.starred, &names.defined, &names.variables}) {
    for (const std::string& name : *set) bytes += name.size() + 64;
  }
  return bytes <= mib;
}

}  // namespace

Pipeline::Pipeline(Policy policy, const std::string& audit_file)
    : policy_(std::move(policy)),
      audit_(audit_file.empty() ? nullptr : audit::LogFile::shared(audit_file)) {}

Expected<void> Pipeline::record(Json record) {
  return audit_ ? audit_->append(std::move(record)) : Expected<void>();
}

Expected<void> Pipeline::check_audit() {
  return audit_ ? audit_->check_writable() : Expected<void>();
}

bool Pipeline::passes_scan(std::string_view source, const Request& request,
                           const Language& language, const Within* within, Result& result) const {
  scan::Names names = within != nullptr ? within->names : scan::Names();
  result.findings = scan::scan_request(source, request.files, language, spec(), &names);
  if (spec().scan == ScanMode::reject && !result.findings.empty()) return false;
  if (within != nullptr && is_modest(names)) within->names = std::move(names);
  return true;
}

Expected<Result> Pipeline::run(const Request& request, const OutputCallback& on_output,
                               const std::stop_token& stop, const Executor& executor,
                               const Within* within) {
  if (const auto checked = check_request(request, spec(), within != nullptr); !checked) {
    std::ignore = record(audit::refusal_record(request, checked.error()));
    return failure(checked);
  }
  Result result;
  result.id = random_hex(16);
  if (audit_) {
    if (const auto writable = check_audit(); !writable) return failure(writable);
    Json start = audit::start_record(result.id, request, policy_);
    if (within != nullptr) start["session"] = within->session;
    if (const auto logged = record(std::move(start)); !logged) return failure(logged);
  }
  const std::string name = find_language(spec(), request.language);
  const Language& language = spec().languages.at(name);
  std::string source = source_text(request.code, request.unwrap_fence);
  if (runs_modules(spec()) && name == "wasm") source = *wasi::module_in(source);
  Input input(request);
  Job job{spec(),
          language,
          request,
          source,
          input,
          on_output,
          stop,
          [this, id = result.id](const egress::Decision& decision) {
            return record(egress_record(id, decision)).has_value();
          }};
  result.status = Status::rejected;
  if (within != nullptr) result.session_alive = true;
  const auto ran = passes_scan(source, request, language, within, result)
                       ? executor(name, job, result)
                       : Expected<void>();
  if (audit_) {
    Json end = ran ? audit::result_record(result) : audit::error_record(result, ran.error());
    if (request.stdin_fd)
      end["piped_stdin"] = {{"size", input.piped_size()}, {"sha256", input.piped_sha256()}};
    if (const auto logged = record(std::move(end)); !logged && ran) {
      return fail("audit_failed",
                  "the code ran, but its result is withheld: " + logged.error().message,
                  logged.error().fix);
    }
  }
  if (!ran) return failure(ran);
  return result;
}

}  // namespace mayfly
