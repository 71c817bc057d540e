#include "container/bind_write.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <cerrno>
#include <cstdio>
#include <tuple>
#include <utility>

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "base/write_all.hpp"
#include "container/bind_scan.hpp"
#include "request/names.hpp"
#include "wire/frames.hpp"

namespace mayfly::container {
namespace {

// A guest cannot make a new file that its owner may not read, or that others may write.
constexpr mode_t least_new_file_mode = 0600;
constexpr mode_t most_new_file_mode = 0755;
constexpr mode_t new_folder_mode = 0755;

Failure not_written(std::string cause) { return fail("forbidden", std::move(cause), ""); }

// A bind must stay small enough to be read again.
Expected<void> require_room_for(const std::string& path, const SyncedFiles& synced) {
  if (synced.contains(path) || synced.size() <= wire::max_files) return {};
  return not_written(fmt::format("the bind has {} files and folders already", wire::max_files));
}

Expected<void> make_missing_folder(const HostFile& folder, const std::string& path,
                                   SyncedFiles& synced) {
  if (auto room = require_room_for(path, synced); !room) return room;
  if (mkdirat(folder.folder, folder.name.c_str(), new_folder_mode) != 0) {
    if (errno == EEXIST) return {};
    return host_file_failure("create", folder.path);
  }
  const auto status = status_of(folder);
  if (!status) return failure(status);
  synced[path] = {.mode = copied_mode(status->st_mode)};
  return {};
}

// Finds the place of a path below the source, and makes the folders on the way to it.
Expected<FoundHostFile> make_way_to(const HostFile& source, const std::string& path,
                                    SyncedFiles& synced) {
  FoundHostFile found{.folder = Fd(), .file = source};
  if (path.empty()) return found;
  const std::vector<std::string_view> names = split(path, '/');
  if (!is_workspace_path(path) || names.size() > max_bind_depth) {
    return not_written("its path is malformed, or too long");
  }

  std::string walked;
  for (const std::string_view name : names) {
    if (!walked.empty()) {
      const auto made = make_missing_folder(found.file, walked, synced);
      if (!made) return failure(made);
      walked += '/';
    }
    walked += name;
    auto folder = open_host_folder(found.file, O_PATH);
    if (!folder) return failure(folder);
    found.folder = std::move(*folder);
    found.file = {found.folder.get(), std::string(name),
                  fmt::format("{}/{}", found.file.path, name)};
  }
  return found;
}

// The source of a bind of one file is written in place, since its folder is not part of the bind.
// This function and the next return the mode that the file has afterwards.
Expected<mode_t> overwrite_in_place(const HostFile& file, std::string_view content) {
  struct stat status {};
  const auto opened = open_regular_file(file, O_WRONLY, status);
  if (!opened) return failure(opened);
  if (status.st_nlink > 1) return not_written("it has another hard link on the host");

  const mode_t mode = copied_mode(status.st_mode);
  const int fd = opened->get();
  const bool has_safe_mode = mode == status.st_mode || fchmod(fd, mode & ALLPERMS) == 0;
  if (!has_safe_mode || !write_all(fd, content) || ftruncate(fd, std::ssize(content)) != 0) {
    return host_file_failure("write", file.path);
  }
  return mode;
}

// A new file takes the name, so another hard link to the old one keeps its content.
Expected<mode_t> replace_by_rename(const HostFile& file, bool exists, const FileEntry& entry) {
  mode_t permissions = (entry.mode & most_new_file_mode) | least_new_file_mode;
  struct stat old {};
  if (exists) {
    // A rename does not need the right to write the old file, so that is checked here.
    const auto writable = open_regular_file(file, O_WRONLY, old);
    if (!writable) return failure(writable);
    permissions = old.st_mode & ACCESSPERMS;
  }

  const std::string temporary = ".mayfly-" + random_hex(8);
  const Fd created(openat(file.folder, temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                          least_new_file_mode));
  if (!created) return host_file_failure("write", file.path);
  // The file keeps its owner and group if the peer may give them. Otherwise it becomes the peer's.
  if (exists) std::ignore = fchown(created.get(), old.st_uid, old.st_gid);
  if (write_all(created.get(), entry.content) && fchmod(created.get(), permissions) == 0 &&
      renameat(file.folder, temporary.c_str(), file.folder, file.name.c_str()) == 0) {
    return S_IFREG | permissions;
  }
  const Failure cause = host_file_failure("write", file.path);
  unlinkat(file.folder, temporary.c_str(), 0);
  return cause;
}

bool host_has_changed(const HostFile& file, const struct stat& status, const std::string& path,
                      SyncedFiles& synced) {
  const auto known = synced.find(path);
  return known == synced.end() || !has_synced_content(file, status, known->second).value_or(false);
}

}  // namespace

Expected<Overwritten> write_to_bind(const HostFile& source, const FileEntry& entry,
                                    SyncedFiles& synced) {
  const auto found = make_way_to(source, entry.path, synced);
  if (!found) return failure(found);
  if (const auto room = require_room_for(entry.path, synced); !room) return failure(room);
  const HostFile& file = found->file;
  const auto status = status_of(file);
  if (!status) return failure(status);
  const bool exists = status->st_mode != 0;
  if (exists && !S_ISREG(status->st_mode)) {
    return not_written("the host has a link, a folder or a special file of that name");
  }

  const bool loses_change = exists && host_has_changed(file, *status, entry.path, synced);
  const auto mode = entry.path.empty() ? overwrite_in_place(file, entry.content)
                                       : replace_by_rename(file, exists, entry);
  if (!mode) return failure(mode);
  synced[entry.path] = {
      .mode = *mode, .size = std::ssize(entry.content), .digest = sha256(entry.content)};
  return loses_change ? Overwritten::change_on_host : Overwritten::nothing_new;
}

}  // namespace mayfly::container
