#include "runner/command_line.hpp"

#include "base/fail.hpp"
#include "base/finding_json.hpp"
#include "base/text.hpp"
#include "plan/commands.hpp"
#include "scan/scan.hpp"

namespace mayfly {

std::optional<InlineCode> find_inline_code(const std::vector<std::string>& command) {
  if (command.size() < 3) return std::nullopt;
  const std::string& program = command[0];
  if (is_python_program(program) && command[1] == "-c") return InlineCode{"python", command[2]};
  // Node reads options after the code too, and those could bring more code.
  const bool is_node = program == "node" || program.ends_with("/node");
  if (is_node && command[1] == "-e" && command.size() == 3) {
    return InlineCode{"javascript", command[2]};
  }
  return std::nullopt;
}

Request with_inline_code(Request request) {
  InlineCode found = find_inline_code(request.args).value_or(InlineCode{"command", ""});
  request.language = std::move(found.language);
  request.code = std::move(found.code);
  return request;
}

Expected<std::vector<Finding>> scan_command(const std::vector<std::string>& command,
                                            const PolicySpec& policy) {
  const std::optional<InlineCode> found = find_inline_code(command);
  // The extension of this name chooses the scanner.
  Language language;
  language.file = "command";
  if (found) language.file += found->language == "python" ? ".py" : ".js";
  const std::string source = found ? found->code : join(command, " ");
  std::vector<Finding> findings = scan::scan_request(source, {}, language, policy);
  if (policy.scan != ScanMode::reject || findings.empty()) return findings;
  return fail("forbidden", "the scan refuses the command: " + describe(findings.front()),
              findings.front().fix);
}

}  // namespace mayfly
