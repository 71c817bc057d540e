#include "request/limits.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "policy/runtime_traits.hpp"
#include "policy/wasi.hpp"
#include "request/source.hpp"
#include "wire/frames.hpp"

namespace mayfly {
namespace {

constexpr std::size_t max_strings = 1000;
constexpr std::int64_t max_string = 64 * kib;
constexpr std::int64_t max_strings_total = 512 * kib;
constexpr std::size_t max_name = 256;

Failure invalid(std::string message, std::string fix) {
  return fail("invalid_request", std::move(message), std::move(fix));
}

Failure too_large(const std::string& what, Bytes limit, std::string fix) {
  return fail("request_too_large", fmt::format("{} larger than {}", what, format_size(limit)),
              std::move(fix));
}

// Variables that make an interpreter or the loader run code which the scan has not seen.
bool loads_code(const std::string& name) {
  static const std::set<std::string> names{
      "PATH",  "ENV",        "BASH_ENV",     "BROWSER",         "GCONV_PATH",
      "SHELL", "MPLBACKEND", "OPENSSL_CONF", "OPENSSL_MODULES", "PAGER"};
  static const std::set<std::string> harmless{"PYTHONHASHSEED", "PYTHONDONTWRITEBYTECODE",
                                              "PYTHONUTF8", "NODE_ENV"};
  return names.contains(name) ||
         (!harmless.contains(name) &&
          (name.starts_with("LD_") || name.starts_with("PYTHON") || name.starts_with("NODE_")));
}

Expected<void> check_strings(const Request& request) {
  std::vector<std::string_view> strings(request.args.begin(), request.args.end());
  for (const auto& [name, value] : request.env) strings.emplace_back(value);
  if (strings.size() > max_strings) {
    return invalid(fmt::format("args and env have more than {} entries", max_strings),
                   "Send the data as a file.");
  }
  std::int64_t total = 0;
  for (const std::string_view text : strings) {
    total += std::ssize(text);
    if (text.find('\0') != std::string_view::npos) {
      return invalid("a value in args or env has a NUL byte", "Send binary data as a file.");
    }
    if (std::ssize(text) > max_string)
      return too_large("a value in args or env is", {max_string}, "Send it as a file.");
  }
  if (total > max_strings_total)
    return too_large("args and env together are", {max_strings_total}, "Send the data as a file.");
  return {};
}

Expected<void> check_env(const Request& request, const PolicySpec& policy) {
  if (request.env.empty()) return {};
  const Environment fixed = guest_environment(policy);
  for (const auto& [name, value] : request.env) {
    if (!is_variable_name(name)) {
      return invalid(fmt::format("env: {} is not a variable's name", quote(name)),
                     "Use letters, digits and _, and no digit first.");
    }
    if (fixed.contains(name) || name.starts_with("_MAYFLY_")) {
      return invalid(fmt::format("env may not set {}: the policy or mayfly sets it", name),
                     "Leave it out, or set it in the policy.");
    }
    if (policy.scan == ScanMode::reject && loads_code(name)) {
      return invalid(
          fmt::format("env may not set {}: it can load code, and the policy has 'scan: reject'",
                      name),
          "Leave it out, or set it in the policy.");
    }
  }
  return {};
}

Expected<void> check_files(const Request& request, const PolicySpec& policy,
                           const std::string& code_file) {
  if (request.files.size() > wire::max_files) {
    return invalid(fmt::format("files has more than {} entries", wire::max_files),
                   "Send an archive.");
  }
  const auto pages = [](const std::string& content) {
    return (std::ssize(content) + 4 * kib - 1) / (4 * kib);
  };
  std::int64_t used = pages(request.code);
  std::int64_t total = std::ssize(request.code) + std::ssize(request.stdin_data);
  std::set<std::string_view> paths{code_file};
  for (const File& file : request.files) {
    if (!is_workspace_path(file.path) || !is_utf8(file.path)) {
      return invalid(fmt::format("files: the path {} is not inside the workspace, or is malformed",
                                 quote(file.path)),
                     "Use a relative UTF-8 path such as in/a.csv, of at most 1024 bytes, with no "
                     "'.' or '..' part.");
    }
    if (!paths.insert(file.path).second) {
      return invalid(fmt::format("files: the path {} is taken by {}", quote(file.path),
                                 file.path == code_file ? "the code" : "another file"),
                     "Give it another name.");
    }
    used += pages(file.content);
    total += std::ssize(file.content);
  }
  for (const std::string_view path : paths) {
    for (std::size_t at = 0; (at = path.find('/', at + 1)) != std::string_view::npos;) {
      if (!paths.contains(path.substr(0, at))) continue;
      return invalid(
          fmt::format("files: {} is both a file and a folder", quote(path.substr(0, at))),
          "Rename one.");
    }
  }
  if (total > max_request_size.count)
    return too_large("code, stdin and files together are", max_request_size, "Send less.");
  if (used * 4 * kib > policy.filesystem.workspace.count) {
    return too_large("the code and files do not fit the workspace: they are",
                     policy.filesystem.workspace,
                     "Send less, or raise filesystem.workspace in the policy.");
  }
  return {};
}

Expected<void> check_for_wasi(const Request& request, const PolicySpec& policy,
                              const std::string& language) {
  if (!runs_modules(policy)) return {};
  for (const Environment* env : {&policy.env, &request.env}) {
    if (const auto name = wasi::unfit_variable(*env)) {
      return invalid(
          fmt::format("env: {} is empty or ends in white space, which wasmer cannot pass on",
                      quote(*name)),
          "Leave it out, or send it as a file.");
    }
  }
  if (language != "wasm" || wasi::module_in(source_text(request.code, request.unwrap_fence)))
    return {};
  return invalid("the code is no WebAssembly module",
                 "Send a binary module, in JSON as base64, or one in the text format.");
}

}  // namespace

Expected<void> check_request(const Request& request, const PolicySpec& policy, bool in_session) {
  if (!in_session && !(request.context.empty() && request.directory.empty())) {
    return invalid("a context or directory is given, and this run is in no session",
                   "Leave it out, or run it in a session.");
  }
  if (!request.directory.empty() &&
      !(request.directory.starts_with('/') && is_sandbox_path(request.directory))) {
    return invalid(
        fmt::format("the directory {} is not a plain absolute path", quote(request.directory)),
        "Use one such as /home/user.");
  }
  if (!request.policy.empty() && request.policy != policy.name) {
    return fail("unknown_policy",
                fmt::format("the request names the policy {}, but {} is loaded",
                            quote(request.policy), quote(policy.name)),
                "Leave 'policy' out of the request, or load that policy with --policy.");
  }
  const std::string language = find_language(policy, request.language);
  if (language.empty()) {
    std::vector<std::string> names;
    for (const auto& entry : policy.languages) names.push_back(entry.first);
    return invalid(fmt::format("the policy has no language {}",
                               quote(request.language.empty() ? "python" : request.language)),
                   fmt::format("Use one of: {}. {}", join(names),
                               runs_modules(policy) ? "The runtime wasm runs no other."
                                                    : "Or add it to the policy."));
  }
  if (request.timeout &&
      (request.timeout->count() < 1 || *request.timeout > policy.limits.timeout)) {
    return invalid(
        fmt::format("the timeout of {} is not between 1ms and the policy's {}",
                    format_duration(*request.timeout), format_duration(policy.limits.timeout)),
        "Ask for no more than that, or raise limits.timeout in the policy.");
  }
  using std::chrono::milliseconds;
  if (request.compile_timeout.value_or(milliseconds(1)).count() < 1 ||
      request.compile_timeout > policy.limits.compile_timeout ||
      (request.cpu_time && (request.cpu_time->count() < 1 || in_session))) {
    return invalid(
        "compile_timeout is not between 1ms and the policy's, or cpu_time is below 1ms or in a "
        "session",
        "Leave it out, or ask for a time in that range.");
  }
  if (std::max({request.end_user.size(), request.caller.size(), request.context.size()}) >
      max_name) {
    return invalid(fmt::format("end_user, caller or context is longer than {} bytes", max_name),
                   "Send a short id, or a hash.");
  }
  if (std::ssize(request.code) > max_code_size.count)
    return too_large("the code is", max_code_size, "Send data as files.");
  if (auto fit = check_for_wasi(request, policy, language); !fit) return fit;
  return check_strings(request).and_then([&] { return check_env(request, policy); }).and_then([&] {
    return check_files(request, policy, policy.languages.at(language).file);
  });
}

const std::map<std::string, std::string>& language_aliases() {
  static const std::map<std::string, std::string> aliases{
      {"py", "python"},       {"python3", "python"},    {"js", "javascript"},
      {"node", "javascript"}, {"nodejs", "javascript"}, {"sh", "bash"},
      {"shell", "bash"},      {"c++", "cpp"},           {"cc", "cpp"},
      {"cxx", "cpp"},         {"g++", "cpp"},           {"gcc", "c"},
      {"py3", "python"},      {"wat", "wasm"}};
  return aliases;
}

std::string find_language(const PolicySpec& policy, std::string_view name) {
  const auto& aliases = language_aliases();
  std::string lower = name.empty() ? "python" : to_lower(name);
  if (policy.languages.contains(lower)) return lower;
  const auto alias = aliases.find(lower);
  return alias != aliases.end() && policy.languages.contains(alias->second) ? alias->second : "";
}

bool is_sandbox_path(std::string_view path) {
  return path == "/" || is_workspace_path(path.substr(path.starts_with('/') ? 1 : 0));
}

bool is_workspace_path(std::string_view path) {
  if (path.size() > wire::max_path || path.find('\0') != std::string_view::npos) return false;
  return std::ranges::none_of(split(path, '/'), [](std::string_view part) {
    return part.empty() || part == "." || part == ".." || part.size() > 255;
  });
}

}  // namespace mayfly
