#include "compat/e2b/command_request.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "base/units.hpp"
#include "compat/e2b/connect.hpp"
#include "compat/e2b/sandbox.hpp"
#include "compat/reader.hpp"

namespace mayfly::compat::e2b {
namespace {

constexpr std::size_t max_tag_size = 256;
constexpr std::size_t max_script_part = 64 * kib;
constexpr Millis longest_command_timeout = 24h;

// An argument has a limit that a script can pass, so Bash joins such a script from several.
std::vector<std::string> command_for_script(std::string_view script) {
  if (script.size() <= max_script_part) return {"/bin/bash", "-c", std::string(script)};
  std::vector<std::string> command{"/bin/bash", "-c", R"(IFS=; eval "unset IFS; set --; $*")",
                                   "/bin/bash"};
  while (!script.empty()) {
    std::string_view part = script.substr(0, max_script_part);
    if (part.size() < script.size()) part.remove_suffix(unfinished_utf8_suffix(part));
    command.emplace_back(part);
    script.remove_prefix(part.size());
  }
  return command;
}

// The clients ask for a login shell. A distribution's profile would replace the PATH that the image
// and the policy have set, so the shell is started without that option.
std::vector<std::string> command_line_of(const std::string& program,
                                         std::vector<std::string> arguments) {
  if (program == "/bin/bash") {
    if (arguments.size() == 3 && arguments[0] == "-l" && arguments[1] == "-c") {
      return command_for_script(arguments[2]);
    }
    if (arguments == std::vector<std::string>{"-i", "-l"}) arguments.pop_back();
  }
  arguments.insert(arguments.begin(), program);
  return arguments;
}

}  // namespace

Expected<Terminal> read_pty_size(const Json& pty) {
  Reader reader(member(pty, "size"));
  // A size of 0 is left out of the JSON.
  const auto read_side = [&](const char* name, int usual) {
    return static_cast<int>(std::clamp<double>(reader.number(name).value_or(usual), 0, INT32_MAX));
  };
  const Terminal usual;
  const Terminal size{read_side("rows", usual.rows), read_side("cols", usual.columns)};
  if (const auto read = reader.outcome(); !read) return failure(read);
  return size;
}

Expected<CommandRequest> read_command_request(const Exchange& exchange) {
  const auto message = connect::read_message(exchange.body);
  if (!message) return failure(message);
  CommandRequest request;
  ProcessRequest& process = request.process;

  Reader outer(*message);
  // Clients from before this field expect stdin to be open.
  process.open_stdin = outer.flag("stdin").value_or(true);
  request.tag = outer.text("tag");
  if (request.tag.size() > max_tag_size) outer.reject("tag", "must have at most 256 bytes");
  if (const auto read = outer.outcome(); !read) return failure(read);
  if (outer.has("pty")) {
    const auto size = read_pty_size(member(*message, "pty"));
    if (!size) return failure(size);
    process.terminal = *size;
  }

  Reader config(member(*message, "process"));
  const std::string program = config.required_text("cmd");
  const std::vector<std::string> arguments = config.texts("args");
  process.env = config.text_map("envs");
  process.directory = absolute_path(config.text("cwd"));
  if (const auto read = config.outcome(); !read) return failure(read);
  process.command = command_line_of(program, arguments);
  request.config = {{"cmd", program}, {"args", arguments}, {"envs", process.env}};
  if (config.has("cwd")) request.config["cwd"] = process.directory;

  const Millis timeout(parse_whole(exchange.header("connect-timeout-ms")).value_or(0));
  if (timeout > 0ms) process.timeout = std::min(timeout, longest_command_timeout);
  return request;
}

}  // namespace mayfly::compat::e2b
