#include "container/bind_scan.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "base/crypto.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "wire/frames.hpp"

namespace mayfly::container {
namespace {

Failure bind_too_large(std::string message) {
  return fail("request_too_large", std::move(message),
              "Bind a folder that holds only what the program needs.");
}

// Returns the sorted names in a folder. It stops at one more than a bind may have.
Expected<std::vector<std::string>> names_in_folder(DIR* folder, const std::string& path) {
  std::vector<std::string> names;
  while (names.size() <= wire::max_files) {
    errno = 0;
    const dirent* entry = readdir(folder);
    if (entry == nullptr && errno != 0) return host_file_failure("list", path);
    if (entry == nullptr) break;
    if (!is_one_of(entry->d_name, ". ..")) names.emplace_back(entry->d_name);
  }
  std::ranges::sort(names);
  return names;
}

class BindScanner {
 public:
  explicit BindScanner(const BindScanOptions& options) : options_(options) {}

  Expected<BindScan> scan(const HostFile& source) {
    if (const auto visited = visit(source, ""); !visited) return failure(visited);
    for (auto old = options_.before.rbegin(); old != options_.before.rend(); ++old) {
      if (must_be_removed(old->first, old->second)) result_.changes.removed.push_back(old->first);
    }
    return std::move(result_);
  }

 private:
  // A new file can be written over an old one, but nothing else replaces an entry by itself.
  [[nodiscard]] bool must_be_removed(const std::string& path, const SyncedFile& old) const {
    const bool was_copied = S_ISREG(old.mode) || S_ISDIR(old.mode) || S_ISLNK(old.mode);
    if (!was_copied) return false;
    const auto now = result_.synced.find(path);
    if (now == result_.synced.end()) return true;
    if ((now->second.mode & S_IFMT) != (old.mode & S_IFMT)) return true;
    return S_ISLNK(old.mode) && now->second.digest != old.digest;
  }

  [[nodiscard]] SyncedFile synced_before(const std::string& path) const {
    const auto found = options_.before.find(path);
    return options_.everything || found == options_.before.end() ? SyncedFile{} : found->second;
  }

  Expected<void> check_bounds(const HostFile& file, const std::string& path) {
    if (!path.empty()) ++visited_;
    if (visited_ > wire::max_files) {
      return bind_too_large(fmt::format("the bind at {} has more than {} files and folders",
                                        quote(options_.target), wire::max_files));
    }
    const auto depth = static_cast<std::size_t>(std::ranges::count(path, '/'));
    const bool is_too_long =
        !path.empty() && options_.target.size() + 1 + path.size() > wire::max_path;
    if (is_too_long || depth >= max_bind_depth) {
      return bind_too_large(
          fmt::format("{} would have a path of more than {} bytes, or lies over {} folders deep",
                      quote(file.path), wire::max_path, max_bind_depth));
    }
    return {};
  }

  Expected<void> visit(const HostFile& file, const std::string& path) {
    if (std::ranges::count(options_.left_out, path) > 0) return {};
    if (auto bounded = check_bounds(file, path); !bounded) return bounded;
    const auto status = status_of(file);
    if (!status) return failure(status);
    const bool has_just_gone = status->st_mode == 0;
    if (has_just_gone) return {};

    FileEntry entry{.path = path,
                    .mode = copied_mode(status->st_mode),
                    .modified_seconds = status->st_mtim.tv_sec};
    if (S_ISDIR(entry.mode)) return visit_folder(file, entry);
    if (S_ISLNK(entry.mode)) return visit_link(file, std::move(entry));
    if (S_ISREG(entry.mode)) return visit_regular_file(file, *status, std::move(entry));

    if (synced_before(path).mode != entry.mode) {
      result_.changes.warnings.push_back(
          fmt::format("{} was not copied: it is a socket, a pipe or a device.", quote(file.path)));
    }
    result_.synced[path] = {.mode = entry.mode};
    return {};
  }

  Expected<void> visit_folder(const HostFile& file, const FileEntry& entry) {
    auto opened = open_host_folder(file, O_RDONLY);
    if (!opened) return failure(opened);
    const std::unique_ptr<DIR, int (*)(DIR*)> folder(fdopendir(opened->get()), closedir);
    if (!folder) return host_file_failure("list", file.path);
    const int descriptor = opened->release();
    const auto names = names_in_folder(folder.get(), file.path);
    if (!names) return failure(names);

    result_.synced[entry.path] = {.mode = entry.mode};
    if (synced_before(entry.path).mode != entry.mode) result_.changes.entries.push_back(entry);
    const std::string prefix = entry.path.empty() ? "" : entry.path + "/";
    for (const std::string& name : *names) {
      const HostFile child{descriptor, name, fmt::format("{}/{}", file.path, name)};
      if (auto visited = visit(child, prefix + name); !visited) return visited;
    }
    return {};
  }

  Expected<void> visit_link(const HostFile& file, FileEntry entry) {
    std::array<char, wire::max_path + 1> target{};
    const ssize_t size = readlinkat(file.folder, file.name.c_str(), target.data(), target.size());
    if (size < 0) return host_file_failure("read", file.path);
    if (size == std::ssize(target)) {
      return bind_too_large(fmt::format("the link {} has a target of more than {} bytes",
                                        quote(file.path), wire::max_path));
    }
    entry.link_target.assign(target.data(), static_cast<std::size_t>(size));

    const SyncedFile old = synced_before(entry.path);
    const SyncedFile now{.mode = entry.mode, .digest = sha256(entry.link_target)};
    result_.synced[entry.path] = now;
    if (old.mode != now.mode || old.digest != now.digest) {
      result_.changes.entries.push_back(std::move(entry));
    }
    return {};
  }

  Expected<void> visit_regular_file(const HostFile& file, const struct stat& status,
                                    FileEntry entry) {
    SyncedFile old = synced_before(entry.path);
    if (old.mode == entry.mode) {
      const auto unchanged = has_synced_content(file, status, old);
      if (!unchanged) return failure(unchanged);
      if (*unchanged) {
        result_.synced[entry.path] = std::move(old);
        return {};
      }
    }
    return read_regular_file(file, std::move(entry));
  }

  Expected<void> read_regular_file(const HostFile& file, FileEntry entry) {
    struct stat status {};
    const auto opened = open_regular_file(file, O_RDONLY, status);
    if (!opened) return failure(opened);
    const Bytes room{options_.limit.count - bytes_read_};
    if (status.st_size > room.count) return passes_the_limit(file);

    const auto settled = status_if_settled(status);
    auto content = read_to_end(opened->get(), file.path, room);
    if (!content && content.error().code == "too_large") return passes_the_limit(file);
    if (!content) return fail("forbidden", content.error().message, content.error().fix);

    bytes_read_ += std::ssize(*content);
    result_.synced[entry.path] = {.mode = entry.mode,
                                  .size = std::ssize(*content),
                                  .digest = sha256(*content),
                                  .settled_status = settled};
    entry.content = std::move(*content);
    result_.changes.entries.push_back(std::move(entry));
    return {};
  }

  [[nodiscard]] Failure passes_the_limit(const HostFile& file) const {
    return fail("request_too_large",
                fmt::format("{} takes the files to copy into the sandbox past {}", quote(file.path),
                            format_size(options_.limit)),
                "Bind a smaller folder, or raise filesystem.workspace in the policy.");
  }

  const BindScanOptions& options_;
  std::int64_t bytes_read_ = 0;
  std::size_t visited_ = 0;
  BindScan result_;
};

}  // namespace

Expected<BindScan> scan_bind(const HostFile& source, const BindScanOptions& options) {
  return BindScanner(options).scan(source);
}

}  // namespace mayfly::container
