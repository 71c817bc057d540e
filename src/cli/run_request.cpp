#include "cli/run_request.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "policy/wasi.hpp"
#include "request/limits.hpp"

namespace mayfly::cli {
namespace {

namespace fs = std::filesystem;

Expected<std::string> read_text(const std::string& path, Bytes limit) {
  return (path == "-" ? read_to_end(STDIN_FILENO, "standard input", limit) : read_file(path, limit))
      .map([](const std::string& bytes) {
        return bytes.starts_with(wasi::magic) ? bytes : decode_text(bytes);
      });
}

// The language whose own file has the same ending; Python if none has.
std::string language_of(const fs::path& file, const PolicySpec& policy) {
  const std::string ending = to_lower(file.extension().string());
  if (ending.empty()) return "python";
  if (std::string named = find_language(policy, ending.substr(1)); !named.empty()) return named;
  for (const auto& [name, language] : policy.languages) {
    if (fs::path(language.file).extension() == ending) return name;
  }
  return "python";
}

// A path below the working directory keeps its place; any other goes to the workspace's top.
// A folder comes without the source, which is the code.
Expected<void> add_files(const std::string& given, const std::string& source, std::int64_t& room,
                         Request& request) {
  fs::path path = fs::path(given).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  const fs::path name = path == "." || is_workspace_path(path.string()) ? path : path.filename();
  std::vector<fs::path> found;
  std::error_code error;
  if (std::error_code ignored; !fs::is_directory(path, ignored)) {
    found.push_back(path);
  } else {
    for (fs::recursive_directory_iterator entry(path, error), end;
         !error && entry != end && found.size() <= 1000; entry.increment(error)) {
      if (!entry->is_symlink(ignored) && entry->is_regular_file(ignored) &&
          !fs::equivalent(*entry, source, ignored))
        found.push_back(entry->path());
    }
  }
  if (error)
    return fail("unreadable_file", fmt::format("cannot read {}: {}", quote(given), error.message()),
                "Check its permissions.");
  for (const fs::path& file : found) {
    auto content = read_file(file, {room});
    if (!content && content.error().code == "too_large") {
      return fail(
          "request_too_large",
          fmt::format("with {} the files no longer fit the workspace", quote(file.string())),
          "Send less, or raise filesystem.workspace in the policy.");
    }
    if (!content) return failure(content);
    room -= std::ssize(*content);
    const fs::path inside =
        file == path ? name : (name / file.lexically_relative(path)).lexically_normal();
    request.files.push_back({inside, std::move(*content)});
  }
  return {};
}

Expected<Request> base_request(const RequestFlags& flags, const PolicySpec& policy) {
  const int sources = (flags.source ? 1 : 0) + (flags.code ? 1 : 0) + (flags.request ? 1 : 0);
  if (sources > 1 || (sources == 0 && isatty(STDIN_FILENO) == 1)) {
    return fail("usage", "run needs exactly one of FILE, -, -c CODE and --request",
                "For example: mayfly run -c 'print(1)'. The program's own arguments go after --.");
  }
  if (flags.request) return read_text(*flags.request, max_request_size).and_then(parse_request);
  const std::string source = flags.source.value_or("-");
  auto code = flags.code ? *flags.code : read_text(source, max_code_size);
  if (!code) return failure(code);
  Request request{.code = std::move(*code), .language = language_of(source, policy)};
  if ((flags.code || source != "-") && isatty(STDIN_FILENO) == 0) request.stdin_fd = STDIN_FILENO;
  return request;
}

}  // namespace

Expected<Request> build_request(const RequestFlags& flags, const std::vector<std::string>& args,
                                const Policy& policy) {
  auto request = base_request(flags, spec_of(policy));
  if (!request) return request;
  request->caller = fmt::format("uid:{}", getuid());
  if (flags.language) request->language = *flags.language;
  if (flags.timeout) {
    const auto timeout = duration_flag("--timeout", *flags.timeout);
    if (!timeout) return failure(timeout);
    request->timeout = *timeout;
  }
  request->args.insert(request->args.end(), args.begin(), args.end());
  std::int64_t room = std::min(spec_of(policy).filesystem.workspace, max_request_size).count;
  for (const std::string& path : flags.files) {
    if (const auto added = add_files(path, flags.source.value_or(""), room, *request); !added)
      return failure(added);
  }
  return request;
}

}  // namespace mayfly::cli
