#include "runner/tool_checks.hpp"

#include <fmt/core.h>

#include <set>

#include "base/text.hpp"
#include "plan/commands.hpp"
#include "request/limits.hpp"
#include "request/refusals.hpp"

namespace mayfly {
namespace {

constexpr std::size_t max_tools = 128;
constexpr std::size_t max_tool_name = 64;
constexpr std::size_t max_tool_description = 4096;

Expected<void> check_tool(const Tool& tool) {
  using request_refusals::invalid;
  const std::string& name = tool.name;
  if (!is_variable_name(name) || name.starts_with('_') || name.size() > max_tool_name) {
    return invalid(
        fmt::format("tools: {} is not a function's name", quote(name)),
        fmt::format("Use at most {} letters, digits and _, with a letter first.", max_tool_name));
  }
  if (tool.description.size() > max_tool_description) {
    return invalid(fmt::format("tools: the description of {} is longer than {} bytes", quote(name),
                               max_tool_description),
                   "Shorten it.");
  }
  if (!tool.function) {
    return invalid(fmt::format("tools: nothing here can answer a call of {}", quote(name)),
                   "Set Tool::function in the library. Over HTTP, send the header "
                   "Accept: text/event-stream, and answer its tool_call events.");
  }
  return {};
}

}  // namespace

Expected<void> check_tools(const Request& request, const PolicySpec& policy) {
  using request_refusals::invalid;
  if (request.tools.empty()) return {};
  if (request.tools.size() > max_tools) {
    return invalid(fmt::format("tools has more than {} entries", max_tools),
                   "Offer only those that the code needs.");
  }
  std::set<std::string_view> names;
  for (const Tool& tool : request.tools) {
    if (auto checked = check_tool(tool); !checked) return checked;
    if (!names.insert(tool.name).second) {
      return invalid(fmt::format("tools: {} is offered twice", quote(tool.name)), "Rename one.");
    }
  }
  const std::string language = find_language(policy, request.language);
  const Commands commands = commands_for(policy, policy.languages.at(language));
  if (commands.uses_bootstrap || commands.is_node) return {};
  return invalid(fmt::format("the language {} cannot call tools", quote(language)),
                 "Use Node.js, or Python without the flags -I, -E and -S, or leave tools out.");
}

}  // namespace mayfly
