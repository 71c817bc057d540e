// SandboxFusion's routes, and its /run_code, which reinforcement-learning trainers such as verl
// call.

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <set>
#include <utility>

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "compat/adapters.hpp"
#include "compat/reader.hpp"
#include "compat/sandboxfusion/reply.hpp"
#include "compat/sandboxfusion/submit.hpp"
#include "compat/translation.hpp"

namespace mayfly::compat::sandboxfusion {
namespace {

constexpr double default_run_seconds = 10;

// A request, with what is needed to answer its `fetch_files`.
struct RunCode {
  Request request;
  std::set<std::string> wanted;     // The names as the client wrote them.
  std::vector<File> wanted_inputs;  // A result leaves out the files that the run did not change.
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
  const double run_seconds = reader.number("run_timeout").value_or(default_run_seconds);
  request.timeout = clamp_time(run_seconds, policy.timeout());
  request.compile_timeout = clamp_time(reader.number("compile_timeout"), policy.compile_timeout());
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

Expected<Response> run_code(Service& service, Exchange& exchange) {
  const auto body = take_object(exchange);
  if (!body) return failure(body);
  const auto policy = service.default_policy(exchange.key());
  if (!policy) return failure(policy);
  auto call = read_call(*body, *policy);
  if (!call) return failure(call);
  const auto result = service.run(*exchange.caller, std::move(call->request));
  if (!result) return failure(result);
  return json_reply(sandboxfusion_reply(*result, *call));
}

Response ping(Exchange& /*exchange*/) { return json_reply("pong"); }

}  // namespace
}  // namespace mayfly::compat::sandboxfusion

namespace mayfly::compat {

std::vector<Protocol> sandboxfusion_protocols(Service& service) {
  using namespace sandboxfusion;
  using Body = Route::Body;
  std::vector<Route> routes{
      {"POST", "/run_code", Body::any, std::bind_front(run_code, std::ref(service))},
      {"POST", "/submit", Body::any, std::bind_front(submit, std::ref(service))},
      {"GET", "/v1/ping", Body::none, ping}};
  return {Protocol{.routes = std::move(routes), .refusal = sandboxfusion_refusal}};
}

}  // namespace mayfly::compat
