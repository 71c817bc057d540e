// SandboxFusion's routes, and its /run_code, which reinforcement-learning trainers such as verl
// call.

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <future>
#include <memory>
#include <set>
#include <system_error>
#include <utility>

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "compat/adapters.hpp"
#include "compat/reader.hpp"
#include "compat/sandboxfusion/overload.hpp"
#include "compat/sandboxfusion/reply.hpp"
#include "compat/sandboxfusion/submit.hpp"
#include "compat/translation.hpp"

namespace mayfly::compat::sandboxfusion {
namespace {

// SandboxFusion's default for both the compile step and the run.
constexpr double default_seconds = 10;

// A request, with what is needed to answer its `fetch_files`.
struct RunCode {
  Request request;
  std::set<std::string> wanted;     // The names as the client wrote them.
  std::vector<File> wanted_inputs;  // A result leaves out the files that the run did not change.
  TimePlan time;
  // The timeout that the client asked for, if the request has been given a longer one.
  std::optional<Millis> asked_timeout;
};

Response sandboxfusion_refusal(const Error& error) {
  Response response = refusal_with_body(error, {{"detail", error_text(error)}});
  if (response.status == 400) response.status = 422;
  if (response.status != 429 && response.status != 503) return response;
  if (!error.retryable) return json_reply(reply_body("SandboxError", error_text(error)));
  // verl retries a 504 and nothing else. On any other refusal it scores the code as wrong.
  response.status = 504;
  return response;
}

std::string clean_path(const std::string& path) {
  return std::filesystem::path(path).lexically_normal();
}

void read_named_files(Reader& reader, RunCode& call) {
  for (std::string& name : reader.texts("fetch_files")) call.wanted.insert(std::move(name));
  std::set<std::string> wanted_paths;
  for (const std::string& name : call.wanted) {
    if (name.starts_with('/'))
      reader.reject("fetch_files", "must be relative to the working directory");
    const bool is_new = wanted_paths.insert(clean_path(name)).second;
    if (!is_new) reader.reject("fetch_files", "must not name a file twice");
  }
  for (const auto& [name, content] : reader.text_map("files")) {
    File file{.path = clean_path(name), .content = reader.decode_base64("files", content)};
    if (wanted_paths.contains(file.path)) call.wanted_inputs.push_back(file);
    call.request.files.push_back(std::move(file));
  }
}

Expected<RunCode> read_call(const Json& body, const Policy& policy) {
  Reader reader(body);
  RunCode call;
  Request& request = call.request;
  request.policy = policy.name();
  request.unwrap_fence = false;
  request.code = reader.required_text("code");
  request.language = reader.required_text("language");
  request.stdin_data = reader.text("stdin");
  const double run_seconds = reader.number("run_timeout").value_or(default_seconds);
  request.timeout = clamp_time(run_seconds, policy.timeout());
  const std::optional<double> compile_seconds = reader.number("compile_timeout");
  request.compile_timeout = clamp_time(compile_seconds, policy.compile_timeout());
  call.time = plan_time(compile_seconds.value_or(default_seconds) + run_seconds,
                        longest_run(request, policy));
  if (request.language.empty()) reader.reject("language", "must not be empty");
  if (!request.timeout) reader.reject("run_timeout", "must be greater than 0");
  const double mebibytes = reader.number("memory_limit_MB").value_or(0);
  request.memory_bytes = memory_limit_within(mebibytes * mib, policy);
  read_named_files(reader, call);
  if (const auto read = reader.outcome(); !read) return failure(read);
  return call;
}

const File* find_file(const std::vector<File>& files, const std::string& path) {
  const auto found = std::ranges::find(files, path, &File::path);
  return found == files.end() ? nullptr : &*found;
}

Json sandboxfusion_reply(const Result& result, const RunCode& call) {
  Json body = run_reply(result);
  for (const std::string& name : call.wanted) {
    const std::string path = clean_path(name);
    if (std::ranges::count(result.files_removed, path) > 0) continue;
    const auto omitted = std::ranges::find(result.files_omitted, path, &OmittedFile::path);
    if (omitted != result.files_omitted.end()) {
      return reply_body("SandboxError",
                        fmt::format("{} cannot be fetched: {}", quote(name), omitted->reason));
    }
    const File* file = find_file(result.files, path);
    if (file == nullptr) file = find_file(call.wanted_inputs, path);
    if (file != nullptr) body["files"][name] = to_base64(file->content);
  }
  return body;
}

// How a call ended.
struct CallOutcome {
  Expected<Json> reply;
  bool was_starved = false;
};

CallOutcome run_call(Service& service, service::Caller& caller, RunCode call) {
  auto ticket = service.admit_run(caller, std::move(call.request));
  if (!ticket) return {.reply = failure(ticket)};
  const Deadline start = Clock::now();
  auto result = std::move(*ticket).run();
  if (!result) return {.reply = failure(result)};
  if (call.asked_timeout && overslept(*result, *call.asked_timeout))
    result->status = Status::timeout;
  return {.reply = sandboxfusion_reply(*result, call),
          .was_starved = may_have_lacked_cpu(*result) && service.was_crowded_since(start)};
}

// Gives the call a thread of its own, so that the connection's thread can keep the client waiting.
Expected<std::future<CallOutcome>> start_call(Service& service, service::Caller& caller,
                                              RunCode call) try {
  return std::async(std::launch::async, run_call, std::ref(service), std::ref(caller),
                    std::move(call));
} catch (const std::system_error& cause) {
  return no_thread(cause);
}

// A client's timeout is for each read, and JSON may start with white space. So this reply sends
// spaces until the call has ended. Its status is sent first, and is 200 even if the call fails.
Response reply_after_spaces(std::future<CallOutcome> pending) {
  static constexpr Millis space_interval = 2s;
  auto next_piece = [call = std::make_shared<std::future<CallOutcome>>(
                         std::move(pending))]() -> std::optional<std::string> {
    if (!call->valid()) return std::nullopt;
    if (call->wait_for(space_interval) != std::future_status::ready) return " ";
    const Expected<Json> reply = call->get().reply;
    return dump(reply ? *reply : reply_body("SandboxError", error_text(reply.error())));
  };
  return http::streamed_reply("application/json", std::move(next_piece));
}

Failure starved() {
  return fail_retryable("overloaded",
                        "the code ran out of time on a busy server, with less than a whole core",
                        "Send the request again, and it gets a core of its own.");
}

// overload.hpp explains why a request that is sent again is treated differently.
Expected<Response> answer_call(Service& service, Exchange& exchange, bool is_retry) {
  const Deadline arrived = Clock::now();
  const auto body = take_object(exchange);
  if (!body) return failure(body);
  const auto policy = service.default_policy(exchange.key());
  if (!policy) return failure(policy);
  auto call = read_call(*body, *policy);
  if (!call) return failure(call);

  const TimePlan time = call->time;
  service::Caller& caller = *exchange.caller;
  caller.max_wait = time.max_wait;
  if (is_retry) {
    caller.max_wait = max_retry_wait;
    caller.needs_core = true;
    call->asked_timeout = call->request.timeout;
    count_cpu_time_only(call->request, *policy);
  }
  auto pending = start_call(service, caller, std::move(*call));
  if (!pending) return failure(pending);
  if (pending->wait_until(arrived + time.answer_within) != std::future_status::ready)
    return reply_after_spaces(std::move(*pending));

  const CallOutcome outcome = pending->get();
  if (!outcome.reply) return failure(outcome.reply);
  if (outcome.was_starved && !is_retry) return starved();
  return json_reply(*outcome.reply);
}

Expected<Response> run_code(Service& service, const std::shared_ptr<RefusedRequests>& refused,
                            Exchange& exchange) {
  const std::string& key = exchange.key().name;
  const std::string hash = sha256(exchange.body);
  auto response = answer_call(service, exchange, refused->contains(key, hash));
  if (!response && response.error().retryable) refused->add(key, hash);
  return response;
}

Response ping(Exchange& /*exchange*/) { return json_reply("pong"); }

}  // namespace
}  // namespace mayfly::compat::sandboxfusion

namespace mayfly::compat {

std::vector<Protocol> sandboxfusion_protocols(Service& service) {
  using namespace sandboxfusion;
  using Body = Route::Body;
  const auto refused = std::make_shared<RefusedRequests>();
  std::vector<Route> routes{
      {"POST", "/run_code", Body::any, std::bind_front(run_code, std::ref(service), refused)},
      {"POST", "/submit", Body::any, std::bind_front(submit, std::ref(service))},
      {"GET", "/v1/ping", Body::none, ping}};
  return {Protocol{.routes = std::move(routes), .refusal = sandboxfusion_refusal}};
}

}  // namespace mayfly::compat
