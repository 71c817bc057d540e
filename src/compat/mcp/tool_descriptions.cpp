#include "compat/mcp/tool_descriptions.hpp"

#include <fmt/core.h>

#include <string>
#include <vector>

#include "base/text.hpp"
#include "base/units.hpp"

namespace mayfly::compat::mcp {
namespace {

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
      "Runs code in a fresh, isolated sandbox, and returns what it printed, any matplotlib "
      "figures and the small files that it wrote. A run may take {} and {} of memory, and print "
      "{}. It can write files in its "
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

Json files_property() {
  Json properties;
  properties["path"] = property("string", "A path relative to the working directory.");
  properties["content"] = property("string", "The file's text.");
  properties["content_base64"] = property("string", "The file's bytes, in place of content.");
  Json files = property("array",
                        "Files to put in the working directory before the code runs. A session "
                        "keeps them. To only put files into a session, give empty code.");
  files["maxItems"] = max_given_files;
  files["items"] = {
      {"type", "object"}, {"required", Json::array({"path"})}, {"properties", properties}};
  return files;
}

Json input_schema(const Policy& policy) {
  Json properties;
  properties["code"] = property("string", "A whole program.");
  properties["language"] = property(
      "string", "By default python. A session runs the language that it began with, and bash.");
  properties["language"]["enum"] = policy.languages();
  properties["session"] = property(
      "string",
      "Give \"new\" to open a session, and then the name that comes back to go on in it. "
      "A session keeps files, and the variables of Python, JavaScript and Bash. In Python "
      "and JavaScript it returns the last expression's value. Leave it out for a run on its own.");
  properties["files"] = files_property();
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
  properties["result"] =
      property("string", "In a session, the last expression's value and what was displayed.");
  properties["files"] = property("array", "The names of the files that the code wrote.");
  properties["files_left_out"] = property(
      "array", "The path and size of each written file whose content is not in this result.");
  properties["restarted"] =
      property("boolean", "True if the session has lost its variables. Its files are kept.");
  properties["notes"] = property("array", "What the sandbox has to say of the run.");
  properties["session"] = property("string", "The name to give for the next call in this session.");
  return {{"type", "object"},
          {"required", Json::array({"status", "exit_code", "stdout", "stderr"})},
          {"properties", properties}};
}

}  // namespace

Json describe_run_code(const Policy& policy, const SessionOptions& sessions) {
  const bool has_network = !policy.allowed_hosts().empty();
  return {{"name", run_code_name},
          {"title", "Run code"},
          {"description", describe_tool(policy, sessions)},
          {"inputSchema", input_schema(policy)},
          {"outputSchema", output_schema()},
          {"annotations", {{"destructiveHint", has_network}, {"openWorldHint", has_network}}}};
}

Json describe_read_file() {
  Json properties;
  properties["session"] = property("string", "The session's name, from a result of run_code.");
  properties["path"] = property("string", "The file's path, relative to the working directory.");
  properties["offset"] =
      property("integer", "The byte to start at. Give the last result's next_offset to read on.");
  const Json schema{{"type", "object"},
                    {"required", Json::array({"session", "path"})},
                    {"properties", properties}};
  return {
      {"name", read_file_name},
      {"title", "Read a session's file"},
      {"description",
       "Returns a file from a session of run_code, such as one that a result left out. An image "
       "of up to 3MiB comes whole. Any other file comes in parts of at most 32KiB, so use "
       "run_code to search or summarise a large one."},
      {"inputSchema", schema},
      {"annotations", {{"readOnlyHint", true}, {"openWorldHint", false}}}};
}

}  // namespace mayfly::compat::mcp
