// The code interpreter: /execute and /contexts.

#include <fmt/core.h>

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "request/limits.hpp"
#include "request/result_json.hpp"
#include "server/adapters/e2b/sandboxes.hpp"
#include "server/adapters/reader.hpp"
#include "server/adapters/translation.hpp"
#include "server/run_stream.hpp"

namespace mayfly::server::e2b {
namespace {

using Shared = std::shared_ptr<Sandbox>;

constexpr std::size_t max_contexts = 64;

// The JavaScript client decodes each chunk by itself, so a character must never span two.
std::string line(const Json& event) { return dump_ascii(event) + "\n"; }

std::string error_line(const std::string& name, const std::string& value,
                       const std::string& traceback = "") {
  return line({{"type", "error"}, {"name", name}, {"value", value}, {"traceback", traceback}});
}

std::string output_line(Stream stream, const std::string& text) {
  const auto now = std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch());
  return text.empty() ? ""
                      : line({{"type", stream == Stream::out ? "stdout" : "stderr"},
                              {"text", text},
                              {"timestamp", now.count()}});
}

std::string result_line(const Bundle& bundle) {
  static const Fields names{{"text/plain", "text"},        {"text/html", "html"},
                            {"text/markdown", "markdown"}, {"text/latex", "latex"},
                            {"image/svg+xml", "svg"},      {"image/png", "png"},
                            {"image/jpeg", "jpeg"}};
  Json event{{"type", "result"}, {"is_main_result", bundle.is_value}};
  for (const auto& [type, content] : bundle.forms)
    event[field(names, type)] = form_text(type, content);
  return line(event);
}

std::string ending_line(const Result& result) {
  const std::string traceback = result.exception ? result.exception->traceback : "";
  const std::string gone = result.session_alive == false ? "; the sandbox has ended" : "";
  if (!result.exit_code) {
    const char* name = result.status == Status::timeout        ? "TimeoutError"
                       : result.status == Status::memory_limit ? "MemoryError"
                                                               : "PolicyError";
    return error_line(name, why_stopped(result) + gone, traceback);
  }
  if (result.exception)
    return error_line(result.exception->name, result.exception->value, traceback);
  return result.status == Status::ok && gone.empty()
             ? ""
             : error_line("SystemExit", std::to_string(*result.exit_code) + gone);
}

// Passes output on in whole lines, as Jupyter does. A traceback belongs to the error and not to
// stderr, and the kernel writes it last and in one piece. So what may be one waits for the next
// piece, or the end.
class Events {
 public:
  std::string output(Stream stream, const std::string& text) {
    std::string& held = stream == Stream::out ? out_ : err_;
    const std::size_t old = held.size();
    held += text;
    if (!contains(text, "\n")) return {};
    std::size_t ready = held.rfind('\n') + 1;
    for (const char* start :
         {"Traceback (most recent call last):", "  File \"<cell ", "  + Exception Group"}) {
      if (stream == Stream::err) ready = std::min(ready, held.find(start, old));
    }
    const std::string lines = held.substr(0, ready);
    held.erase(0, ready);
    return output_line(stream, lines);
  }

  std::string end(const Expected<Result>& result) {
    if (result && result->exception && err_.ends_with(result->exception->traceback))
      err_.resize(err_.size() - result->exception->traceback.size());
    std::string lines = output_line(Stream::out, out_) + output_line(Stream::err, err_);
    if (!result) return lines + error_line("SandboxError", sentence(result.error()));
    for (const Bundle& bundle : result->results) lines += result_line(bundle);
    return lines + ending_line(*result) + line({{"type", "end_of_execution"}});
  }

 private:
  std::string out_;
  std::string err_;
};

Failure no_context(const std::string& id) {
  return fail("not_found", fmt::format("the context {} was not found", quote(id)), "");
}

bool is_python(const Sandbox& sandbox, const std::string& language) {
  return find_language(spec_of(sandbox.open->policy), language) == "python";
}

Expected<Response> execute(Dispatcher& dispatcher, Exchange& exchange, const Shared& sandbox) {
  const auto body = take_object(exchange);
  if (!body) return failure(body);
  Reader reader(*body);
  Request request = request_in(*sandbox, reader.text_map("env_vars"));
  request.code = reader.required_text("code");
  request.language = reader.text("language");
  const std::string context = reader.has("context_id") ? reader.text("context_id") : "default";
  if (const auto read = reader.outcome(); !read) return failure(read);
  std::string opening;
  {
    const std::lock_guard lock(sandbox->mutex);
    const auto found = sandbox->contexts.find(context);
    if (found == sandbox->contexts.end()) return no_context(context);
    request.context = context;
    request.directory = found->second.directory;
    opening =
        line({{"type", "number_of_executions"}, {"execution_count", ++found->second.executions}});
  }
  if (find_language(spec_of(sandbox->open->policy), request.language) == "bash")
    request.code = script_in(std::exchange(request.directory, {}), request.code);
  auto job = dispatcher.admit(exchange, std::move(request), sandbox->open, true);
  constexpr const char* type = "application/x-ndjson";
  // The JavaScript client shows the body of no status but 404 and 502.
  if (!job) return Response{200, type, error_line("PolicyError", sentence(job.error()))};
  const auto events = std::make_shared<Events>();
  return stream_run(exchange, std::move(*job),
                    {type, opening, as_text(std::bind_front(&Events::output, events)),
                     std::bind_front(&Events::end, events)});
}

Json context_json(const std::string& id, const Sandbox::Context& context) {
  return {{"id", id}, {"language", "python"}, {"cwd", context.directory}};
}

Expected<Response> create_context(Exchange& exchange, const Shared& sandbox) {
  const auto body = take_object(exchange);
  if (!body) return failure(body);
  Reader reader(*body);
  const Sandbox::Context context{resolved(reader.text("cwd"))};
  if (!is_sandbox_path(context.directory)) reader.complain("cwd", "is malformed, or too long");
  const std::string language = reader.text("language");
  if (const auto read = reader.outcome(); !read) return failure(read);
  if (!is_python(*sandbox, language))
    return unsupported("contexts in " + quote(language) + ": only Python keeps its variables");
  const std::lock_guard lock(sandbox->mutex);
  if (sandbox->contexts.size() >= max_contexts)
    return fail("invalid_request", fmt::format("the sandbox has its {} contexts", max_contexts),
                "Remove one.");
  const std::string id = random_hex(16);
  return json_reply(context_json(id, sandbox->contexts[id] = context));
}

Expected<Response> list_contexts(Exchange& /*exchange*/, const Shared& sandbox) {
  Json list = Json::array();
  const std::lock_guard lock(sandbox->mutex);
  for (const auto& [id, context] : sandbox->contexts) list.push_back(context_json(id, context));
  return json_reply(list);
}

Expected<Response> reset_context(Exchange& exchange, const Shared& sandbox) {
  const std::string& id = exchange.parameters.at(0);
  const std::lock_guard lock(sandbox->mutex);
  if (!sandbox->contexts.contains(id)) return no_context(id);
  sandbox->open->session.forget(id);
  sandbox->contexts[id].executions = 0;
  if (exchange.method == "DELETE" && id != "default") sandbox->contexts.erase(id);
  return json_reply(nullptr);
}

}  // namespace

std::vector<SandboxRoute> code_routes(Dispatcher& dispatcher) {
  return {{"POST", "/execute", std::bind_front(execute, std::ref(dispatcher))},
          {"POST", "/contexts", create_context},
          {"GET", "/contexts", list_contexts},
          {"DELETE", "/contexts/{}", reset_context},
          {"POST", "/contexts/{}/restart", reset_context}};
}

}  // namespace mayfly::server::e2b
