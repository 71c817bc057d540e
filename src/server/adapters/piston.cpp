#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <csignal>

#include "base/text.hpp"
#include "request/limits.hpp"
#include "server/adapters/adapters.hpp"
#include "server/adapters/reader.hpp"
#include "server/adapters/translation.hpp"

namespace mayfly::server {
namespace {

// The image decides the version, and mayfly does not look into it.
std::string version_of(const std::string& language) {
  return language == "python" ? "3.0.0" : "0.0.0";
}
std::string piston_name(const std::string& language) {
  return language == "cpp" ? "c++" : language;
}

Expected<Response> runtimes(Dispatcher& dispatcher, const Exchange& exchange) {
  return dispatcher.usual_runner(*exchange.key).map([](const Runner* runner) {
    Json list = Json::array();
    for (const std::string& language : runner->policy().languages()) {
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
  });
}

std::string from_hex(const std::string& hex, Reader& reader) {
  std::string bytes;
  for (std::size_t at = 0; at < hex.size(); at += 2) {
    unsigned char byte = 0;
    const char* end = hex.data() + std::min(at + 2, hex.size());
    if (hex.size() % 2 != 0 || std::from_chars(&hex[at], end, byte, 16).ptr != end)
      reader.complain("files", "has content that is not hex");
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

// The first text file is the program.
void read_files(const Json& files, Reader& reader, Request& request) {
  if (!files.is_array()) return reader.complain("files", "is required as an array");
  bool has_code = false;
  for (std::size_t at = 0; at < files.size(); ++at) {
    const std::string name = text_of(member(files[at], "name"));
    const std::string encoding = text_of(member(files[at], "encoding"));
    if (!member(files[at], "content").is_string())
      reader.complain(fmt::format("files[{}].content", at), "is required as a string");
    std::string content = text_of(member(files[at], "content"));
    if (encoding != "base64" && encoding != "hex" && !std::exchange(has_code, true)) {
      request.code = std::move(content);
      continue;
    }
    if (encoding == "base64") content = reader.decoded("files", content);
    if (encoding == "hex") content = from_hex(content, reader);
    request.files.push_back(
        {name.empty() ? fmt::format("file{}.code", at) : name, std::move(content)});
  }
  if (!has_code) reader.complain("files", "must include at least one utf8 encoded file");
}

// Piston documents an error for a limit above its own. -1 and 0 mean none.
std::optional<double> read_limit(Reader& reader, const std::string& name, std::int64_t most) {
  const auto value = reader.number(name);
  if (value > static_cast<double>(most))
    reader.complain(name, fmt::format("cannot exceed the configured limit of {}", most));
  return value > 0 ? value : std::nullopt;
}

std::optional<Millis> read_time(Reader& reader, const std::string& name, Millis most) {
  return lowered(read_limit(reader, name, most.count()).value_or(0) / 1000, most);
}

std::string signal_name(int number) {
  const auto names = split(
      "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP "
      "TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS",
      ' ');
  return number <= std::ssize(names) ? fmt::format("SIG{}", names.at(number - 1))
                                     : fmt::format("SIG{}", number);
}

Json stage(const Result& result, const std::string& output) {
  const int signal = result.exit_code ? result.signal.value_or(0) : SIGKILL;
  Json status;
  Json message;
  if (result.status == Status::timeout) {
    status = "TO";
  } else if (result.status == Status::output_limit) {
    status = result.stdout_data.size() >= result.stderr_data.size() ? "OL" : "EL";
  } else if (result.status != Status::ok) {
    status = signal != 0 ? "SG" : "RE";
    message = signal != 0 ? fmt::format("Caught fatal signal {}", signal)
                          : fmt::format("Exited with error status {}", *result.exit_code);
  }
  if (!result.exit_code) message = why_stopped(result);
  return {{"stdout", result.stdout_data},
          {"stderr", result.stderr_data},
          {"output", output},
          {"code", signal != 0 ? Json() : Json(*result.exit_code)},
          {"signal", signal != 0 ? Json(signal_name(signal)) : Json()},
          {"message", message},
          {"status", status},
          {"cpu_time", std::llround(result.cpu_ms)},
          {"wall_time", std::llround(result.wall_ms)},
          {"memory", result.peak_memory_bytes}};
}

Json reply(const Result& result, const std::string& output, const std::string& language) {
  Json body{{"language", piston_name(language)},
            {"version", version_of(language)},
            {"run", stage(result, output)}};
  if (result.stopped_compiling) {
    body["compile"] = body["run"];
  } else if (result.compile_output) {
    Result compiled;
    compiled.status = Status::ok;
    compiled.exit_code = 0;
    compiled.stderr_data = *result.compile_output;
    body["compile"] = stage(compiled, compiled.stderr_data);
    body["compile"].update({{"cpu_time", nullptr}, {"wall_time", nullptr}, {"memory", nullptr}});
  }
  return body;
}

Expected<Response> execute(Dispatcher& dispatcher, Exchange& exchange) {
  const auto body = take_object(exchange);
  if (!body) return failure(body);
  const auto runner = dispatcher.usual_runner(*exchange.key);
  if (!runner) return failure(runner);
  const PolicySpec& policy = spec_of((*runner)->policy());
  Reader reader(*body);
  const std::string asked = reader.required_text("language");
  const std::string version = reader.has("version") ? reader.text("version") : "*";
  const std::string language = asked.empty() ? "" : find_language(policy, asked);
  const std::string major(
      split(version.substr(std::min(version.find_first_not_of("^~=v "), version.size())), '.')
          .front());
  if (language.empty() || (language == "python" && parse_whole(major).value_or(3) != 3))
    reader.complain(asked + "-" + version, "runtime is unknown");
  const Limits& most = policy.limits;
  Request request{.language = language,
                  .stdin_data = reader.text("stdin"),
                  .args = reader.texts("args"),
                  .timeout = read_time(reader, "run_timeout", most.timeout),
                  .policy = policy.name,
                  .compile_timeout = read_time(reader, "compile_timeout", most.compile_timeout),
                  .cpu_time = read_time(reader, "run_cpu_time", most.timeout),
                  .unwrap_fence = false};
  if (!request.stdin_data.ends_with('\n')) request.stdin_data += '\n';
  const auto memory = read_limit(reader, "run_memory_limit", most.memory.count);
  std::ignore = read_limit(reader, "compile_memory_limit", most.memory.count);
  std::ignore = read_limit(reader, "compile_cpu_time", most.compile_timeout.count());
  read_files(member(*body, "files"), reader, request);
  if (const auto read = reader.outcome(); !read) return failure(read);
  std::string output;
  auto result = dispatcher.admit(exchange, std::move(request)).and_then([&](const Job& job) {
    return job([&](Stream /*stream*/, std::string_view bytes) { output += bytes; });
  });
  if (!result) return failure(result);
  if (result->status == Status::rejected) return fail("invalid_request", why_stopped(*result), "");
  judge_memory(*result, memory.value_or(0));
  return json_reply(reply(*result, output, language));
}

}  // namespace

std::vector<Protocol> piston_protocols(Dispatcher& dispatcher, Budget& /*budget*/) {
  return {{{{"GET", "/api/v2/runtimes", Route::Body::none,
             [&dispatcher](Exchange& exchange) { return runtimes(dispatcher, exchange); }},
            {"POST", "/api/v2/execute", Route::Body::any,
             [&dispatcher](Exchange& exchange) { return execute(dispatcher, exchange); }}},
           [](const Error& error) {
             return reworded(error, {{"message", sentence(error)}});
           }}};
}

}  // namespace mayfly::server
