#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "policy/spec.hpp"
#include "server/adapters/adapters.hpp"
#include "server/adapters/reader.hpp"
#include "server/adapters/translation.hpp"

namespace mayfly::server {
namespace {

Json outcome(std::string_view status, const std::string& message) {
  return {{"status", status},      {"message", message},           {"compile_result", nullptr},
          {"run_result", nullptr}, {"executor_pod_name", nullptr}, {"files", Json::object()}};
}

// verl retries a 504 and nothing else: on any other refusal it scores the code as wrong.
Response refusal(const Error& error) {
  Response response = reworded(error, {{"detail", sentence(error)}});
  if (response.status == 400) response.status = 422;
  if (response.status != 429 && response.status != 503) return response;
  response.status = 504;
  return error.retryable ? response : json_reply(outcome("SandboxError", sentence(error)));
}

Json command_result(const Result& result) {
  const bool late = result.status == Status::timeout;
  const std::string why = late ? "" : why_stopped(result);
  return {{"status", late ? "TimeLimitExceeded" : "Finished"},
          {"execution_time", result.wall_ms / 1000},
          {"return_code", late ? Json() : Json(exit_code_of(result))},
          {"stdout", result.stdout_data},
          {"stderr", why.empty() ? result.stderr_data : result.stderr_data + why + "\n"}};
}

std::string plain_path(const std::string& path) {
  return std::filesystem::path(path).lexically_normal();
}

Json reply(const Result& result, const std::vector<std::string>& wanted,
           const std::vector<File>& sent) {
  Json body = outcome(result.status == Status::ok ? "Success" : "Failed", "");
  const bool compiled = result.compile_output && !result.stopped_compiling;
  body[result.stopped_compiling ? "compile_result" : "run_result"] = command_result(result);
  if (compiled) {
    body["compile_result"] = {{"status", "Finished"},
                              {"execution_time", nullptr},
                              {"return_code", 0},
                              {"stdout", ""},
                              {"stderr", *result.compile_output}};
  }
  for (const std::string& name : wanted) {
    const std::string path = plain_path(name);
    if (std::ranges::count(result.files_removed, path) > 0) continue;
    for (const std::vector<File>* files : {&sent, &result.files}) {
      if (const auto found = std::ranges::find(*files, path, &File::path); found != files->end())
        body["files"][name] = to_base64(found->content);
    }
    const auto omitted = std::ranges::find(result.files_omitted, path, &OmittedFile::path);
    if (omitted != result.files_omitted.end())
      return outcome("SandboxError",
                     fmt::format("{} cannot be fetched: {}", quote(name), omitted->reason));
  }
  return body;
}

Expected<Response> run(Dispatcher& dispatcher, Exchange& exchange) {
  const auto body = take_object(exchange);
  if (!body) return failure(body);
  const auto runner = dispatcher.usual_runner(*exchange.key);
  if (!runner) return failure(runner);
  const Policy& policy = (*runner)->policy();
  Reader reader(*body);
  Request request{.code = reader.required_text("code"),
                  .language = reader.required_text("language"),
                  .stdin_data = reader.text("stdin"),
                  .timeout = lowered(reader.number("run_timeout").value_or(10), policy.timeout()),
                  .policy = policy.name(),
                  .compile_timeout = lowered(reader.number("compile_timeout"),
                                             spec_of(policy).limits.compile_timeout),
                  .unwrap_fence = false};
  if (request.language.empty()) reader.complain("language", "must not be empty");
  if (!request.timeout) reader.complain("run_timeout", "must be greater than 0");
  const double memory = reader.number("memory_limit_MB").value_or(-1) * mib;
  std::vector<std::string> wanted = reader.texts("fetch_files");
  std::ranges::sort(wanted);
  wanted.erase(std::unique(wanted.begin(), wanted.end()), wanted.end());
  std::set<std::string> wanted_paths;
  for (const std::string& name : wanted) {
    if (name.starts_with('/'))
      reader.complain("fetch_files", "must be relative to the working directory");
    if (!wanted_paths.insert(plain_path(name)).second)
      reader.complain("fetch_files", "must not name a file twice");
  }
  std::vector<File> sent;
  for (const auto& [path, content] : reader.text_map("files")) {
    request.files.push_back({plain_path(path), reader.decoded("files", content)});
    if (wanted_paths.contains(request.files.back().path)) sent.push_back(request.files.back());
  }
  if (const auto read = reader.outcome(); !read) return failure(read);
  auto result = dispatcher.admit(exchange, std::move(request)).and_then([](const Job& job) {
    return job({});
  });
  if (!result) return failure(result);
  judge_memory(*result, memory);
  return json_reply(reply(*result, wanted, sent));
}

}  // namespace

std::vector<Protocol> sandboxfusion_protocols(Dispatcher& dispatcher, Budget& /*budget*/) {
  return {{{{"POST", "/run_code", Route::Body::any,
             [&dispatcher](Exchange& exchange) { return run(dispatcher, exchange); }},
            {"GET", "/v1/ping", Route::Body::none,
             [](Exchange& /*exchange*/) { return json_reply("pong"); }}},
           refusal}};
}

}  // namespace mayfly::server
