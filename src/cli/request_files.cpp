#include "cli/request_files.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "request/limits.hpp"

namespace mayfly::cli {
namespace {

namespace fs = std::filesystem;

// This is one more than a request may have. The walk stops there, and check_request refuses it.
constexpr std::size_t max_listed_files = 1001;

struct LocalFile {
  fs::path on_host;
  fs::path in_workspace;
};

bool is_among(const fs::path& file, const std::vector<std::string>& paths) {
  return std::ranges::any_of(paths, [&](const std::string& path) {
    std::error_code ignored;
    return fs::equivalent(file, path, ignored);
  });
}

// Lists the files that one `--file` argument stands for.
Expected<std::vector<LocalFile>> list_files(const std::string& given,
                                            const std::vector<std::string>& left_out) {
  fs::path path = fs::path(given).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  const bool keeps_its_place = path == "." || is_workspace_path(path.string());
  const fs::path target = keeps_its_place ? path : path.filename();

  std::vector<LocalFile> files;
  std::error_code ignored;
  if (!fs::is_directory(path, ignored)) {
    files.push_back({.on_host = path, .in_workspace = target});
    return files;
  }

  std::error_code error;
  fs::recursive_directory_iterator entry(path, error);
  while (!error && entry != fs::end(entry) && files.size() < max_listed_files) {
    const bool is_plain_file = !entry->is_symlink(ignored) && entry->is_regular_file(ignored);
    if (is_plain_file && !is_among(*entry, left_out)) {
      const fs::path inside = target / entry->path().lexically_relative(path);
      files.push_back({.on_host = entry->path(), .in_workspace = inside.lexically_normal()});
    }
    entry.increment(error);
  }
  if (error) {
    return fail("unreadable_file", fmt::format("cannot read {}: {}", quote(given), error.message()),
                "Check its permissions.");
  }
  return files;
}

Expected<std::string> read_within(const std::string& path, Bytes room) {
  auto content = read_file(path, room);
  if (!content && content.error().code == "too_large") {
    return fail("request_too_large",
                fmt::format("with {} the files no longer fit the workspace", quote(path)),
                "Send less, or raise filesystem.workspace in the policy.");
  }
  return content;
}

}  // namespace

Expected<std::vector<File>> read_request_files(const std::vector<std::string>& paths,
                                               const std::vector<std::string>& left_out,
                                               Bytes room) {
  std::vector<File> files;
  for (const std::string& path : paths) {
    const auto listed = list_files(path, left_out);
    if (!listed) return failure(listed);
    for (const LocalFile& file : *listed) {
      auto content = read_within(file.on_host, room);
      if (!content) return failure(content);
      room.count -= std::ssize(*content);
      files.push_back({.path = file.in_workspace, .content = std::move(*content)});
    }
  }
  return files;
}

}  // namespace mayfly::cli
