#include "cli/run_request.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/request_files.hpp"
#include "policy/wasi.hpp"
#include "request/cpu_time.hpp"
#include "request/limits.hpp"
#include "request/names.hpp"

namespace mayfly::cli {
namespace {

namespace fs = std::filesystem;

std::string input_name(const std::string& path) { return path == "-" ? "standard input" : path; }

Expected<std::string> read_input(const std::string& path, Bytes limit) {
  if (path == "-") return read_to_end(STDIN_FILENO, input_name(path), limit);
  return read_file(path, limit);
}

Failure undecodable(std::string code, const std::string& path, std::string_view cause) {
  return fail(std::move(code), fmt::format("cannot read {}: {}", quote(input_name(path)), cause),
              "Save it as UTF-8, or as UTF-16 with a byte-order mark.");
}

Expected<Request> read_json_request(const std::string& path) {
  const auto bytes = read_input(path, max_request_size);
  if (!bytes) return failure(bytes);
  const auto text = to_utf8(*bytes);
  if (!text) return undecodable("invalid_json", path, text.error().message);
  return parse_request(*text);
}

// Starts a request from FILE, -c or --request. With none of them, the code is on standard input.
Expected<Request> base_request(const RequestFlags& flags, const PolicySpec& policy) {
  const bool stdin_is_terminal = isatty(STDIN_FILENO) == 1;
  const int sources = (flags.source ? 1 : 0) + (flags.code ? 1 : 0) + (flags.request ? 1 : 0);
  if (sources > 1 || (sources == 0 && stdin_is_terminal)) {
    return fail("usage", "run needs exactly one of FILE, -, -c CODE and --request",
                "For example: mayfly run -c 'print(1)'. The program's own arguments go after --.");
  }
  if (flags.request) return read_json_request(*flags.request);

  const std::string source = flags.source.value_or("-");
  auto code = flags.code ? *flags.code : read_source(source);
  if (!code) return failure(code);
  Request request{.code = std::move(*code),
                  .language = language_of(source, policy).value_or("python")};
  const bool stdin_held_the_code = !flags.code && source == "-";
  if (!stdin_held_the_code && !stdin_is_terminal) request.stdin_fd = STDIN_FILENO;
  return request;
}

}  // namespace

// No interpreter reads UTF-16, so that is converted. All other bytes go to the guest undecoded,
// because a language has its own rules for them, such as Python's coding line.
Expected<std::string> read_source(const std::string& path) {
  auto code = read_input(path, max_code_size);
  if (!code || code->starts_with(wasi::magic)) return code;
  if (has_utf16_mark(*code)) {
    code = to_utf8(*code);
    if (!code) return undecodable("invalid_request", path, code.error().message);
  }
  // An interpreter would give a puzzling error for this, or skip the NUL bytes and misread the
  // rest.
  if (code->substr(0, 2).find('\0') != std::string::npos) {
    return undecodable("invalid_request", path,
                       "it has a NUL byte at its start, as UTF-16 without a byte-order mark does");
  }
  return convert_cr_line_ends(std::string(without_utf8_mark(*code)));
}

std::optional<std::string> language_of(const std::string& path, const PolicySpec& policy) {
  const std::string ending = to_lower(fs::path(path).extension().string());
  if (ending.empty()) return "python";
  std::string named = find_language(policy, ending.substr(1));
  if (!named.empty()) return named;
  for (const auto& [name, language] : policy.languages) {
    if (fs::path(language.file).extension() == ending) return name;
  }
  return std::nullopt;
}

Expected<Request> build_request(const RequestFlags& flags, const std::vector<std::string>& args,
                                const Policy& policy) {
  auto request = base_request(flags, spec_of(policy));
  if (!request) return request;
  const auto reachable = check_cpu_time_is_reachable(*request, policy);
  if (!reachable) return failure(reachable);
  request->caller = caller_name_of(getuid());
  if (flags.language) request->language = *flags.language;
  if (flags.timeout) {
    const auto timeout = duration_flag("--timeout", *flags.timeout);
    if (!timeout) return failure(timeout);
    request->timeout = *timeout;
  }
  request->args.insert(request->args.end(), args.begin(), args.end());

  const Bytes room = std::min(spec_of(policy).filesystem.workspace, max_request_size);
  auto files = read_request_files(flags.files, {flags.source.value_or("")}, room);
  if (!files) return failure(files);
  for (File& file : *files) request->files.push_back(std::move(file));
  return request;
}

}  // namespace mayfly::cli
