#include "compat/mcp/tool_format.hpp"

#include <fmt/core.h>

#include <utility>
#include <vector>

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "compat/translation.hpp"

namespace mayfly::compat::mcp {
namespace {

// The whole result goes into a model's context, so each part of it has a limit.
constexpr std::size_t max_text = 32 * kib;
constexpr std::size_t max_images = 8;
constexpr std::size_t max_image_size = 3 * mib;
constexpr std::size_t max_file_names = 100;

constexpr std::string_view png_signature = "\x89PNG\r\n";

std::string describe_network(const Policy& policy) {
  const std::vector<std::string> hosts = policy.allowed_hosts();
  if (hosts.empty()) return "There is no network, so no package can be installed.";
  return fmt::format("The network is closed but for HTTP to {}.", printable(join(hosts)));
}

std::string describe_packages(const Policy& policy) {
  std::string text;
  for (const std::string& language : policy.languages()) {
    std::vector<std::string> names;
    for (const std::string& package : policy.packages(language))
      names.push_back(package.substr(0, package.find('=')));
    if (!names.empty()) text += fmt::format(" Installed for {}: {}.", language, join(names));
  }
  return text;
}

std::string describe_tool(const Policy& policy, const SessionOptions& sessions) {
  std::string text = fmt::format(
      "Runs code in a fresh, isolated sandbox, and returns what it printed and any matplotlib "
      "figures. A run may take {} and {} of memory, and print {}. It can write files in its "
      "working directory ({}) and /tmp. {} Nothing is kept between calls, unless they name a "
      "session. A session ends after {} unused.",
      format_duration(policy.timeout()), format_size({policy.memory_bytes()}),
      format_size({policy.output_bytes()}), format_size({policy.workspace_bytes()}),
      describe_network(policy), format_duration(sessions.idle_timeout));
  text += describe_packages(policy);
  if (policy.scan_rejects()) {
    text +=
        " Only Python and JavaScript are taken, and code that starts processes or uses eval or "
        "exec is refused.";
  }
  return text;
}

Json property(const Json& type, const char* description) {
  return {{"type", type}, {"description", description}};
}

Json input_schema(const Policy& policy) {
  Json properties;
  properties["code"] = property("string", "A whole program.");
  properties["language"] = property(
      "string", "By default python. A session runs the language that it began with, and bash.");
  properties["language"]["enum"] = policy.languages();
  properties["session"] =
      property("string",
               "Give \"new\" to open a session, and then the name that comes back to go on in it. "
               "A session keeps files and Python's variables, and returns the last expression's "
               "value. Leave it out for a run on its own.");
  properties["end_session"] =
      property("boolean", "Ends the session after this run; only a few can be open.");
  return {{"type", "object"}, {"required", Json::array({"code"})}, {"properties", properties}};
}

Json output_schema() {
  Json properties;
  properties["status"] = property(
      "string", "ok, error, compile_error, timeout, output_limit, memory_limit or rejected.");
  properties["exit_code"] =
      property(Json::array({"integer", "null"}), "Null where the sandbox stopped the code.");
  properties["stdout"] = property("string", "Its middle is cut if it is long.");
  properties["stderr"] = property("string", "Its middle is cut if it is long.");
  properties["result"] = property(
      "string", "In a Python session, the last expression's value and what was displayed.");
  properties["files"] = property("array", "The names of the files that the code wrote.");
  properties["notes"] = property("array", "What the sandbox has to say of the run.");
  properties["session"] = property("string", "The name to give for the next call in this session.");
  return {{"type", "object"},
          {"required", Json::array({"status", "exit_code", "stdout", "stderr"})},
          {"properties", properties}};
}

std::string cut_middle(const std::string& text) {
  if (text.size() <= max_text) return text;
  const std::size_t half = max_text / 2;
  return fmt::format("{}\n[{} bytes are left out]\n{}", text.substr(0, half),
                     text.size() - max_text, text.substr(text.size() - half));
}

Json text_content(const std::string& text) { return {{"type", "text"}, {"text", text}}; }

// What a result shows beside its streams.
struct Extras {
  std::vector<Json> images;
  std::vector<std::string> values;
  std::vector<std::string> file_names;
  std::vector<std::string> notes;

  void add_image(const char* type, const std::string& bytes) {
    if (images.size() >= max_images || bytes.size() > max_image_size) {
      notes.emplace_back("an image is left out: there are too many, or it is too large");
      return;
    }
    images.push_back({{"type", "image"}, {"mimeType", type}, {"data", to_base64(bytes)}});
  }
};

Extras extras_of(const Result& result) {
  Extras extras;
  extras.notes = result.warnings;
  for (const Bundle& bundle : result.results) {
    if (bundle.forms.contains("image/png")) {
      extras.add_image("image/png", bundle.forms.at("image/png"));
    } else if (bundle.forms.contains("image/jpeg")) {
      extras.add_image("image/jpeg", bundle.forms.at("image/jpeg"));
    } else {
      extras.values.push_back(field(bundle.forms, "text/plain"));
    }
  }
  for (const File& file : result.files) {
    if (extras.file_names.size() < max_file_names) extras.file_names.push_back(file.path);
    if (file.content.starts_with(png_signature)) extras.add_image("image/png", file.content);
  }
  if (!result.exit_code) extras.notes.push_back(why_stopped(result));
  return extras;
}

}  // namespace

Json tool_description(const Policy& policy, const SessionOptions& sessions) {
  const bool has_network = !policy.allowed_hosts().empty();
  return {{"name", tool_name},
          {"title", "Run code"},
          {"description", describe_tool(policy, sessions)},
          {"inputSchema", input_schema(policy)},
          {"outputSchema", output_schema()},
          {"annotations", {{"destructiveHint", has_network}, {"openWorldHint", has_network}}}};
}

Json tool_result(const Result& result, const SessionNote& session) {
  Extras extras = extras_of(result);
  if (session.is_unexpectedly_new)
    extras.notes.emplace_back("this session is new, and began with no variables or files");

  Json summary{{"status", to_string(result.status)},
               {"exit_code", result.exit_code ? Json(*result.exit_code) : Json()},
               {"stdout", cut_middle(result.stdout_data)},
               {"stderr", cut_middle(result.stderr_data)}};
  if (!extras.values.empty()) summary["result"] = cut_middle(join(extras.values, "\n"));
  if (!extras.file_names.empty()) summary["files"] = extras.file_names;
  if (!extras.notes.empty()) summary["notes"] = extras.notes;
  if (result.session_alive.value_or(false)) summary["session"] = session.name;

  // Clients that ignore structuredContent read the same summary as text.
  Json content = Json::array({text_content(dump(summary))});
  for (Json& image : extras.images) content.push_back(std::move(image));
  return {{"content", std::move(content)},
          {"structuredContent", std::move(summary)},
          {"isError", result.status != Status::ok}};
}

Json tool_error(const Error& error) {
  return {{"content", Json::array({text_content(error_text(error))})}, {"isError", true}};
}

}  // namespace mayfly::compat::mcp
