#include "server/adapters/mcp/tool.hpp"

#include <fmt/core.h>

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "policy/spec.hpp"
#include "server/adapters/reader.hpp"
#include "server/adapters/translation.hpp"

namespace mayfly::server::mcp {
namespace {

// All of it goes into a model's context.
constexpr std::size_t max_text = 32 * kib;
constexpr std::size_t max_images = 8;
constexpr std::size_t max_image = 3 * mib;

std::string description_of(const PolicySpec& policy, const SessionOptions& sessions) {
  std::vector<std::string> hosts;
  for (const HostRule& rule : policy.network.allow) hosts.push_back(to_string(rule));
  std::string text = fmt::format(
      "Runs code in a fresh, isolated sandbox, and returns what it printed and any matplotlib "
      "figures. "
      "A run may take {} and {} of memory, and print {}. It can write files in its working "
      "directory ({}) and /tmp. {} "
      "Nothing is kept between calls, unless they name a session. A session ends after {} unused.",
      format_duration(policy.limits.timeout), format_size(policy.limits.memory),
      format_size(policy.limits.output), format_size(policy.filesystem.workspace),
      hosts.empty()
          ? "There is no network, so no package can be installed."
          : fmt::format("The network is closed but for HTTP to {}.", printable(join(hosts))),
      format_duration(sessions.idle_timeout));
  for (const auto& [name, language] : policy.languages) {
    std::vector<std::string> names;
    for (const std::string& package : language.packages)
      names.push_back(package.substr(0, package.find('=')));
    if (!names.empty()) text += fmt::format(" Installed for {}: {}.", name, join(names));
  }
  if (policy.scan == ScanMode::reject)
    text +=
        " Only Python and JavaScript are taken, and code that starts processes or uses eval or "
        "exec is refused.";
  return text;
}

Json typed(const Json& type, const char* description) {
  return {{"type", type}, {"description", description}};
}

Json output_schema() {
  return {{"type", "object"},
          {"required", {"status", "exit_code", "stdout", "stderr"}},
          {"properties",
           {{"status",
             typed("string",
                   "ok, error, compile_error, timeout, output_limit, memory_limit or rejected.")},
            {"exit_code", typed({"integer", "null"}, "Null where the sandbox stopped the code.")},
            {"stdout", typed("string", "Its middle is cut if it is long.")},
            {"stderr", typed("string", "Its middle is cut if it is long.")},
            {"result",
             typed("string",
                   "In a Python session, the last expression's value and what was displayed.")},
            {"files", typed("array", "The names of the files that the code wrote.")},
            {"notes", typed("array", "What the sandbox has to say of the run.")},
            {"session", typed("string", "The name to give for the next call in this session.")}}}};
}

std::string shortened(const std::string& text) {
  if (text.size() <= max_text) return text;
  return fmt::format("{}\n[{} bytes are left out]\n{}", text.substr(0, max_text / 2),
                     text.size() - max_text, text.substr(text.size() - max_text / 2));
}

Json text_content(const std::string& text) { return {{"type", "text"}, {"text", text}}; }

void add_image(Json& content, Json& notes, const char* type, const std::string& bytes) {
  if (content.size() > max_images || bytes.size() > max_image)
    return notes.push_back("an image is left out: there are too many, or it is too large");
  content.push_back({{"type", "image"}, {"mimeType", type}, {"data", to_base64(bytes)}});
}

Json result_of(const Result& result, const std::string& session, bool session_is_new) {
  Json notes = result.warnings;
  Json summary{{"status", to_string(result.status)},
               {"exit_code", result.exit_code ? Json(*result.exit_code) : Json()},
               {"stdout", shortened(result.stdout_data)},
               {"stderr", shortened(result.stderr_data)}};
  Json content = Json::array({nullptr});
  std::vector<std::string> values;
  for (const Bundle& bundle : result.results) {
    const char* type = bundle.forms.contains("image/png") ? "image/png" : "image/jpeg";
    if (bundle.forms.contains(type)) add_image(content, notes, type, bundle.forms.at(type));
    if (!bundle.forms.contains(type)) values.push_back(field(bundle.forms, "text/plain"));
  }
  if (!values.empty()) summary["result"] = shortened(join(values, "\n"));
  for (const File& file : result.files) {
    if (summary["files"].size() < 100) summary["files"].push_back(file.path);
    if (file.content.starts_with("\x89PNG\r\n"))
      add_image(content, notes, "image/png", file.content);
  }
  if (!result.exit_code) notes.push_back(why_stopped(result));
  if (session_is_new) notes.push_back("this session is new, and began with no variables or files");
  if (result.session_alive == true) summary["session"] = session;
  if (!notes.empty()) summary["notes"] = notes;
  content[0] = text_content(dump(summary));
  return {{"content", std::move(content)},
          {"structuredContent", std::move(summary)},
          {"isError", result.status != Status::ok}};
}

}  // namespace

Expected<Json> RunCodeTool::describe(const Key& key) {
  return dispatcher_.usual_runner(key).map([&](const Runner* runner) -> Json {
    const PolicySpec& policy = spec_of(runner->policy());
    Json language = typed(
        "string", "By default python. A session runs the language that it began with, and bash.");
    language["enum"] = runner->policy().languages();
    const Json session = typed("string",
                               "Give \"new\" to open a session, and then the name that comes back "
                               "to go on in it. A session keeps files and "
                               "Python's variables, and returns the last expression's value. Leave "
                               "it out for a run on its own.");
    return {{"name", "run_code"},
            {"title", "Run code"},
            {"description", description_of(policy, dispatcher_.session_limits())},
            {"inputSchema",
             {{"type", "object"},
              {"required", Json::array({"code"})},
              {"properties",
               {{"code", typed("string", "A whole program.")},
                {"language", language},
                {"session", session},
                {"end_session",
                 typed("boolean", "Ends the session after this run; only a few can be open.")}}}}},
            {"outputSchema", output_schema()},
            {"annotations",
             {{"destructiveHint", !policy.network.allow.empty()},
              {"openWorldHint", !policy.network.allow.empty()}}}};
  });
}

Expected<RunCodeTool::Open> RunCodeTool::session_for(Exchange& exchange, const std::string& scope,
                                                     const std::string& name,
                                                     const Request& request, bool& is_new) {
  {
    const std::lock_guard lock(mutex_);
    std::erase_if(sessions_, [](const auto& entry) { return !entry.second->session.alive(); });
    if (const auto found = sessions_.find({scope, name}); found != sessions_.end())
      return found->second;
  }
  SessionOptions options = dispatcher_.session_limits();
  // A session that starts with a shell command should have Python's variables too.
  options.language =
      request.language == "bash" && dispatcher_.usual_runner(*exchange.key).value()->check({})
          ? "python"
          : request.language;
  return dispatcher_.open_session(exchange, request.policy, options).map([&](const Open& open) {
    const std::lock_guard lock(mutex_);
    const auto [entry, added] = sessions_.try_emplace({scope, name}, open);
    if (!added) open->session.close();
    is_new = added;
    return entry->second;
  });
}

Expected<Json> RunCodeTool::try_call(Exchange& exchange, const std::string& scope,
                                     const Json& arguments) {
  const auto runner = dispatcher_.usual_runner(*exchange.key);
  if (!runner) return failure(runner);
  Reader reader(arguments);
  Request request{.code = reader.required_text("code"),
                  .language = reader.text("language"),
                  .policy = (*runner)->policy().name()};
  const std::string asked = reader.text("session");
  const bool ends = reader.flag("end_session");
  if (asked.size() > 256) reader.complain("session", "must have at most 256 bytes");
  if (const auto read = reader.outcome(); !read) return failure(read);
  const auto run = [](const Job& job) { return job({}); };
  if (asked.empty()) {
    return dispatcher_.admit(exchange, std::move(request))
        .and_then(run)
        .map([](const Result& result) { return result_of(result, "", false); });
  }
  const std::string name = asked == "new" ? random_hex(12) : asked;
  bool is_new = false;
  const auto open = session_for(exchange, scope, name, request, is_new);
  if (!open) return failure(open);
  auto result = dispatcher_.admit(exchange, std::move(request), *open, true).and_then(run);
  // Without a result, the caller would not learn the name of a new one.
  if (result ? ends : asked == "new") (*open)->session.close();
  if (!result) return failure(result);
  if (ends) result->session_alive = false;
  return result_of(*result, name, is_new && asked != "new");
}

Json RunCodeTool::call(Exchange& exchange, const std::string& scope, const Json& arguments) {
  auto result = try_call(exchange, scope, arguments);
  if (result) return std::move(*result);
  dispatcher_.account(exchange, result.error());
  return {{"content", Json::array({text_content(sentence(result.error()))})}, {"isError", true}};
}

void RunCodeTool::end_sessions(const std::string& scope) {
  const std::lock_guard lock(mutex_);
  for (const auto& [name, open] : sessions_) {
    if (name.first == scope) open->session.close();
  }
}

}  // namespace mayfly::server::mcp
