#include "request/limits.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "policy/runtime_traits.hpp"
#include "policy/wasi.hpp"
#include "request/refusals.hpp"
#include "request/source.hpp"
#include "wire/frames.hpp"

namespace mayfly {
namespace {

using request_refusals::invalid;
using request_refusals::too_large;
using std::chrono::milliseconds;

// These three limit the arguments and the values of the variables.
constexpr std::size_t max_strings = 1000;
constexpr std::int64_t max_string = 64 * kib;
constexpr std::int64_t max_strings_total = 512 * kib;

constexpr std::size_t max_name = 256;
constexpr std::size_t max_path_part = 255;
constexpr std::int64_t page_size = 4 * kib;

// Tells whether a variable can make an interpreter or the loader run code that was not scanned.
bool loads_code(const std::string& name) {
  static const std::set<std::string> names{
      "PATH",  "ENV",        "BASH_ENV",     "BROWSER",         "GCONV_PATH",
      "SHELL", "MPLBACKEND", "OPENSSL_CONF", "OPENSSL_MODULES", "PAGER"};
  static const std::set<std::string> harmless{"PYTHONHASHSEED", "PYTHONDONTWRITEBYTECODE",
                                              "PYTHONUTF8", "NODE_ENV"};
  if (names.contains(name)) return true;
  if (harmless.contains(name)) return false;
  return name.starts_with("LD_") || name.starts_with("PYTHON") || name.starts_with("NODE_");
}

Expected<void> check_env(const Request& request, const PolicySpec& policy) {
  if (request.env.empty()) return {};
  const Environment fixed = guest_environment(policy);
  for (const auto& [name, value] : request.env) {
    if (!is_variable_name(name)) {
      return invalid(fmt::format("env: {} is not a variable's name", quote(name)),
                     "Use letters, digits and _, and no digit first.");
    }
    // Clients set LANG for a terminal. The value that it has anyway changes nothing.
    if (fixed.contains(name) && fixed.at(name) == value) continue;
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

Expected<void> check_file_paths(const Request& request) {
  if (request.files.size() > wire::max_files) {
    return invalid(fmt::format("files has more than {} entries", wire::max_files),
                   "Send an archive.");
  }
  std::set<std::string_view> paths;
  for (const File& file : request.files) {
    if (!is_workspace_path(file.path) || !is_utf8(file.path)) {
      return invalid(fmt::format("files: the path {} is not inside the workspace, or is malformed",
                                 quote(file.path)),
                     "Use a relative UTF-8 path such as in/a.csv, of at most 1024 bytes, with no "
                     "'.' or '..' part.");
    }
    if (paths.contains(file.path)) {
      return invalid(fmt::format("files: the path {} is taken by another file", quote(file.path)),
                     "Give it another name.");
    }
    paths.insert(file.path);
  }
  for (const std::string_view path : paths) {
    std::size_t slash = path.find('/');
    while (slash != std::string_view::npos) {
      const std::string_view folder = path.substr(0, slash);
      if (paths.contains(folder)) {
        return invalid(fmt::format("files: {} is both a file and a folder", quote(folder)),
                       "Rename one.");
      }
      slash = path.find('/', slash + 1);
    }
  }
  return {};
}

Expected<void> check_total_size(const Request& request, const PolicySpec& policy) {
  std::int64_t total = std::ssize(request.code) + std::ssize(request.stdin_data);
  std::int64_t in_workspace = size_in_pages(request.code);
  for (const File& file : request.files) {
    total += std::ssize(file.content);
    in_workspace += size_in_pages(file.content);
  }
  if (total > max_request_size.count) {
    return too_large("code, stdin and files together are", max_request_size, "Send less.");
  }
  if (in_workspace > policy.filesystem.workspace.count) {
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
    if (const auto name = wasi::find_unpassable_variable(*env)) {
      return invalid(
          fmt::format("env: {} is empty or ends in white space, which wasmer cannot pass on",
                      quote(*name)),
          "Leave it out, or send it as a file.");
    }
  }
  if (language == "wasm" &&
      !wasi::extract_module(source_text(request.code, request.unwrap_fence))) {
    return invalid("the code is no WebAssembly module",
                   "Send a binary module, in JSON as base64, or one in the text format.");
  }
  return {};
}

Expected<void> check_session_fields(const Request& request, bool in_session) {
  const std::string& directory = request.directory;
  if (request.context.empty() && directory.empty()) return {};
  if (!in_session) {
    return invalid("a context or directory is given, and this run is in no session",
                   "Leave it out, or run it in a session.");
  }
  const bool is_absolute = directory.starts_with('/') && is_sandbox_path(directory);
  if (!directory.empty() && !is_absolute) {
    return invalid(fmt::format("the directory {} is not a plain absolute path", quote(directory)),
                   "Use one such as /home/user.");
  }
  return {};
}

Failure unknown_language(const Request& request, const PolicySpec& policy) {
  std::vector<std::string> names;
  for (const auto& entry : policy.languages) names.push_back(entry.first);
  const std::string wanted = request.language.empty() ? "python" : request.language;
  const char* advice =
      runs_modules(policy) ? "The runtime wasm runs no other." : "Or add it to the policy.";
  return invalid(fmt::format("the policy has no language {}", quote(wanted)),
                 fmt::format("Use one of: {}. {}", join(names), advice));
}

bool is_outside(std::optional<milliseconds> time, milliseconds most) {
  return time && (*time < milliseconds(1) || *time > most);
}

Failure out_of_range(const char* what, milliseconds time, milliseconds most, const char* key) {
  return invalid(fmt::format("the {} of {} is not between 1ms and the policy's {}", what,
                             format_duration(time), format_duration(most)),
                 fmt::format("Ask for no more than that, or raise {} in the policy.", key));
}

Expected<void> check_limits(const Request& request, const Limits& limits) {
  if (is_outside(request.timeout, limits.timeout)) {
    return out_of_range("timeout", *request.timeout, limits.timeout, "limits.timeout");
  }
  if (is_outside(request.compile_timeout, limits.compile_timeout)) {
    return out_of_range("compile timeout", *request.compile_timeout, limits.compile_timeout,
                        "limits.compile_timeout");
  }
  if (request.cpu_time && *request.cpu_time < milliseconds(1)) {
    return invalid(
        fmt::format("the CPU time of {} is below 1ms", format_duration(*request.cpu_time)),
        "Ask for at least 1ms, or leave it out.");
  }
  const auto& memory = request.memory_bytes;
  if (memory && (*memory < 1 || *memory > limits.memory.count)) {
    return invalid(fmt::format("the memory limit of {} is not between 1 byte and the policy's {}",
                               format_size({*memory}), format_size(limits.memory)),
                   "Ask for no more than that, or raise limits.memory in the policy.");
  }
  return {};
}

}  // namespace

Expected<void> check_arguments(const std::vector<std::string>& args, const Environment& env) {
  std::vector<std::string_view> strings(args.begin(), args.end());
  for (const auto& [name, value] : env) strings.emplace_back(value);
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

Expected<void> check_request(const Request& request, const PolicySpec& policy, bool in_session) {
  if (auto checked = check_session_fields(request, in_session); !checked) return checked;
  if (!request.policy.empty() && request.policy != policy.name) {
    return fail("unknown_policy",
                fmt::format("the request names the policy {}, but {} is loaded",
                            quote(request.policy), quote(policy.name)),
                "Leave 'policy' out of the request, or load that policy with --policy.");
  }
  const std::string language = find_language(policy, request.language);
  if (language.empty()) return unknown_language(request, policy);
  if (auto checked = check_limits(request, policy.limits); !checked) return checked;

  const std::size_t longest_name =
      std::max({request.end_user.size(), request.caller.size(), request.context.size()});
  if (longest_name > max_name) {
    return invalid(fmt::format("end_user, caller or context is longer than {} bytes", max_name),
                   "Send a short id, or a hash.");
  }
  if (std::ssize(request.code) > max_code_size.count) {
    return too_large("the code is", max_code_size, "Send data as files.");
  }
  if (auto checked = check_for_wasi(request, policy, language); !checked) return checked;
  if (auto checked = check_arguments(request.args, request.env); !checked) return checked;
  if (auto checked = check_env(request, policy); !checked) return checked;
  if (auto checked = check_file_paths(request); !checked) return checked;
  return check_total_size(request, policy);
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
  if (alias == aliases.end() || !policy.languages.contains(alias->second)) return "";
  return alias->second;
}

std::int64_t size_in_pages(const std::string& content) {
  const std::int64_t pages = (std::ssize(content) + page_size - 1) / page_size;
  return pages * page_size;
}

bool is_sandbox_path(std::string_view path) {
  if (path == "/") return true;
  if (path.starts_with('/')) path.remove_prefix(1);
  return is_workspace_path(path);
}

bool is_workspace_path(std::string_view path) {
  if (path.size() > wire::max_path || path.find('\0') != std::string_view::npos) return false;
  return std::ranges::none_of(split(path, '/'), [](std::string_view part) {
    return part.empty() || part == "." || part == ".." || part.size() > max_path_part;
  });
}

}  // namespace mayfly
