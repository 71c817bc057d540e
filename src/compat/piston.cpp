// Version 2 of Piston's API.

#include <fmt/core.h>
#include <openssl/crypto.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstring>
#include <functional>
#include <set>
#include <utility>

#include "base/text.hpp"
#include "compat/adapters.hpp"
#include "compat/reader.hpp"
#include "compat/translation.hpp"
#include "request/names.hpp"

namespace mayfly::compat {
namespace {

// The image decides the real version, and mayfly does not look into the image.
std::string version_of(const std::string& language) {
  return language == "python" ? "3.0.0" : "0.0.0";
}

std::string piston_name(const std::string& language) {
  return language == "cpp" ? "c++" : language;
}

Expected<Response> list_runtimes(Service& service, Exchange& exchange) {
  const auto policy = service.default_policy(exchange.key());
  if (!policy) return failure(policy);
  Json list = Json::array();
  for (const std::string& language : policy->languages()) {
    std::set<std::string> aliases{language};
    for (const auto& [alias, name] : language_aliases()) {
      if (name == language) aliases.insert(alias);
    }
    aliases.erase(piston_name(language));
    list.push_back({{"language", piston_name(language)},
                    {"version", version_of(language)},
                    {"aliases", aliases}});
  }
  return json_reply(list);
}

std::string decode_hex(Reader& reader, const std::string& hex) {
  std::string bytes(hex.size() / 2, '\0');
  std::size_t size = 0;
  const int decoded = OPENSSL_hexstr2buf_ex(reinterpret_cast<unsigned char*>(bytes.data()),
                                            bytes.size(), &size, hex.c_str(), /*sep=*/'\0');
  // OpenSSL stops at a NUL, which shows in the size.
  if (decoded != 1 || 2 * size != hex.size()) reader.reject("files", "has content that is not hex");
  return bytes;
}

// As in Piston, a program that has a name can be read or imported under it.
void add_program_as_file(const std::string& name, Request& request) {
  if (!is_workspace_path(name)) return;
  if (std::ranges::find(request.files, name, &File::path) != request.files.end()) return;
  request.files.push_back({.path = name, .content = request.code});
}

// The first text file is the program, and the others are its files.
void read_files(Reader& reader, const Json& files, Request& request) {
  if (!files.is_array()) {
    reader.reject("files", "is required as an array");
    return;
  }
  bool has_code = false;
  std::string program_name;
  for (std::size_t at = 0; at < files.size(); ++at) {
    const Json& given = member(files[at], "content");
    if (!given.is_string())
      reader.reject(fmt::format("files[{}].content", at), "is required as a string");
    std::string content = text_of(given);
    const std::string encoding = text_of(member(files[at], "encoding"));
    if (encoding == "base64") {
      content = reader.decode_base64("files", content);
    } else if (encoding == "hex") {
      content = decode_hex(reader, content);
    } else if (!has_code) {
      has_code = true;
      request.code = std::move(content);
      program_name = text_of(member(files[at], "name"));
      continue;
    }
    std::string name = text_of(member(files[at], "name"));
    if (name.empty()) name = fmt::format("file{}.code", at);
    request.files.push_back({.path = std::move(name), .content = std::move(content)});
  }
  if (!has_code) reader.reject("files", "must include at least one utf8 encoded file");
  add_program_as_file(program_name, request);
}

// Piston documents an error for a limit above its own. The values -1 and 0 mean no limit.
std::optional<double> read_limit(Reader& reader, const std::string& name, std::int64_t most) {
  const double value = reader.number(name).value_or(0);
  if (value > static_cast<double>(most))
    reader.reject(name, fmt::format("cannot exceed the configured limit of {}", most));
  if (value <= 0) return std::nullopt;
  return value;
}

std::optional<Millis> read_time(Reader& reader, const std::string& name, Millis most) {
  const double millis = read_limit(reader, name, most.count()).value_or(0);
  return clamp_time(millis / 1000, most);
}

// The version is a range such as "^3.10". One that names no number, such as "*", allows Python 3.
bool allows_python_3(std::string_view version) {
  const std::size_t start = version.find_first_not_of("^~=v ");
  if (start == std::string_view::npos) return true;
  const auto major = parse_whole(split(version.substr(start), '.').front());
  return !major || *major == 3;
}

std::string read_language(Reader& reader, const Policy& policy) {
  const std::string asked = reader.required_text("language");
  const std::string version = reader.has("version") ? reader.text("version") : "*";
  std::string language = asked.empty() ? "" : find_language(policy, asked);
  if (language.empty() || (language == "python" && !allows_python_3(version)))
    reader.reject(asked + "-" + version, "runtime is unknown");
  return language;
}

Expected<Request> read_request(const Json& body, const Policy& policy) {
  Reader reader(body);
  Request request{.language = read_language(reader, policy),
                  .stdin_data = reader.text("stdin"),
                  .args = reader.texts("args"),
                  .timeout = read_time(reader, "run_timeout", policy.timeout()),
                  .policy = policy.name(),
                  .compile_timeout = read_time(reader, "compile_timeout", policy.compile_timeout()),
                  .cpu_time = read_time(reader, "run_cpu_time", policy.timeout()),
                  .unwrap_fence = false};
  if (!request.stdin_data.ends_with('\n')) request.stdin_data += '\n';
  const auto memory = read_limit(reader, "run_memory_limit", policy.memory_bytes());
  request.memory_bytes = memory_limit_within(memory, policy);
  // These two are only checked. The policy's limits apply to the compile step.
  std::ignore = read_limit(reader, "compile_memory_limit", policy.memory_bytes());
  std::ignore = read_limit(reader, "compile_cpu_time", policy.compile_timeout().count());
  read_files(reader, member(body, "files"), request);
  if (const auto read = reader.outcome(); !read) return failure(read);
  return request;
}

std::string signal_name(int number) {
  // glibc calls this signal SIGPOLL, and Piston calls it SIGIO.
  if (number == SIGIO) return "SIGIO";
  const char* name = sigabbrev_np(number);
  if (name == nullptr) return fmt::format("SIG{}", number);
  return fmt::format("SIG{}", name);
}

// The signal that ended the program, or 0. A program that mayfly stopped counts as killed.
int signal_of(const Result& result) {
  return result.exit_code ? result.signal.value_or(0) : SIGKILL;
}

// Piston passes on isolate's two-letter statuses, and adds OL and EL for too much output.
Json status_of(const Result& result) {
  if (result.status == Status::ok) return nullptr;
  if (result.status == Status::timeout) return "TO";
  if (result.status == Status::output_limit)
    return result.stdout_data.size() >= result.stderr_data.size() ? "OL" : "EL";
  return signal_of(result) != 0 ? "SG" : "RE";
}

Json message_of(const Result& result) {
  if (!result.exit_code) return why_stopped(result);
  if (result.status == Status::ok) return nullptr;
  if (signal_of(result) != 0) return fmt::format("Caught fatal signal {}", signal_of(result));
  return fmt::format("Exited with error status {}", *result.exit_code);
}

// `output` is both streams in the order in which they came.
Json stage_json(const Result& result, const std::string& output) {
  const int signal = signal_of(result);
  return {{"stdout", result.stdout_data},
          {"stderr", result.stderr_data},
          {"output", output},
          {"code", signal != 0 ? Json() : Json(*result.exit_code)},
          {"signal", signal != 0 ? Json(signal_name(signal)) : Json()},
          {"message", message_of(result)},
          {"status", status_of(result)},
          {"cpu_time", std::llround(result.cpu_ms)},
          {"wall_time", std::llround(result.wall_ms)},
          {"memory", result.peak_memory_bytes}};
}

// A result has no figures for a compile step that succeeded.
Json compiled_stage_json(const std::string& compiler_output) {
  return {{"stdout", ""},      {"stderr", compiler_output}, {"output", compiler_output},
          {"code", 0},         {"signal", nullptr},         {"message", nullptr},
          {"status", nullptr}, {"cpu_time", nullptr},       {"wall_time", nullptr},
          {"memory", nullptr}};
}

Json piston_reply(const Result& result, const std::string& output, const std::string& language) {
  Json body{{"language", piston_name(language)},
            {"version", version_of(language)},
            {"run", stage_json(result, output)}};
  if (result.stopped_compiling) {
    body["compile"] = body["run"];
  } else if (result.compile_output) {
    body["compile"] = compiled_stage_json(*result.compile_output);
  }
  return body;
}

Expected<Response> execute(Service& service, Exchange& exchange) {
  const auto body = take_object(exchange);
  if (!body) return failure(body);
  const auto policy = service.default_policy(exchange.key());
  if (!policy) return failure(policy);
  auto request = read_request(*body, *policy);
  if (!request) return failure(request);

  const std::string language = request->language;
  std::string output;
  const auto gather = [&](Stream /*stream*/, std::string_view bytes) { output += bytes; };
  const auto result = service.run(*exchange.caller, std::move(*request), gather);
  if (!result) return failure(result);
  if (result->status == Status::rejected) return fail("invalid_request", why_stopped(*result), "");
  return json_reply(piston_reply(*result, output, language));
}

Response piston_refusal(const Error& error) {
  return refusal_with_body(error, {{"message", error_text(error)}});
}

}  // namespace

std::vector<Protocol> piston_protocols(Service& service) {
  using Body = Route::Body;
  std::vector<Route> routes{
      {"GET", "/api/v2/runtimes", Body::none, std::bind_front(list_runtimes, std::ref(service))},
      {"POST", "/api/v2/execute", Body::any, std::bind_front(execute, std::ref(service))}};
  return {Protocol{.routes = std::move(routes), .refusal = piston_refusal}};
}

}  // namespace mayfly::compat
