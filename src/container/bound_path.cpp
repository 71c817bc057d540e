#include "container/bound_path.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <utility>

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "container/bind_scan.hpp"
#include "container/bind_write.hpp"
#include "container/clean_path.hpp"
#include "container/peer_rights.hpp"
#include "policy/scratch_paths.hpp"

namespace mayfly::container {
namespace {

Failure outside_allowed_folders(const Bind& bind) {
  return fail("forbidden",
              fmt::format("the bind of {} is refused: it is not below a folder in the policy's "
                          "docker.folders",
                          quote(bind.source)),
              "Add a folder that holds it to docker.folders, or send the files with `docker cp`.");
}

// Returns the source's path with the links in its allowed folder resolved, and no others.
Expected<std::string> real_source_of(const Bind& bind, std::vector<std::string> allowed_folders) {
  std::string source = clean_path(bind.source);
  if (!bind.source.starts_with('/') || source.find('\0') != std::string::npos) {
    return outside_allowed_folders(bind);
  }
  // An outer folder sorts before an inner one, so a link between the two is not followed.
  std::ranges::sort(allowed_folders);
  for (const std::string& folder : allowed_folders) {
    std::error_code error;
    const std::string real_folder = std::filesystem::canonical(folder, error);
    if (is_at_or_below(source, folder)) {
      errno = error.value();
      if (error) return host_file_failure("open", folder);
      return clean_path(fmt::format("{}/{}", real_folder, source.substr(folder.size())));
    }
    // The client may have resolved the folder's links itself.
    if (!error && is_at_or_below(source, real_folder)) return source;
  }
  return outside_allowed_folders(bind);
}

struct BindSource {
  FoundHostFile found;
  bool is_folder = false;
};

Expected<BindSource> find_bind_source(const std::string& path) {
  auto found = find_host_file(path);
  if (!found) return failure(found);
  const auto status = status_of(found->file);
  if (!status) return failure(status);
  if (status->st_mode == 0) {
    errno = ENOENT;
    return host_file_failure("open", path);
  }
  if (S_ISLNK(status->st_mode)) return link_in_bind(path);
  if (!S_ISDIR(status->st_mode) && !S_ISREG(status->st_mode)) {
    return fail(
        "forbidden",
        fmt::format("the bind of {} is refused: it is a socket, a pipe or a device", quote(path)),
        "Bind a folder or a regular file.");
  }
  return BindSource{.found = std::move(*found), .is_folder = S_ISDIR(status->st_mode)};
}

Expected<FoundHostFile> find_bind_source_again(const std::string& path, bool was_folder) {
  auto source = find_bind_source(path);
  if (!source) return failure(source);
  if (source->is_folder == was_folder) return std::move(source->found);
  return fail("forbidden",
              fmt::format("the bind's source {} is no longer a {}", quote(path),
                          was_folder ? "folder" : "file"),
              "Create a new container.");
}

std::string quoted_host_path(const std::string& source, const FileEntry& entry) {
  return quote(entry.path.empty() ? source : source + "/" + entry.path);
}

// Returns a warning, or an empty string if there is nothing to say.
std::string write_entry_back(const HostFile& source, const FileEntry& entry, SyncedFiles& synced) {
  const std::string name = quoted_host_path(source.path, entry);
  if (!S_ISREG(entry.mode)) return name + " was not copied back: it is not a regular file.";
  const auto written = write_to_bind(source, entry, synced);
  if (!written) return fmt::format("{} was not copied back: {}.", name, written.error().message);
  if (*written == Overwritten::nothing_new) return "";
  return name + " changed both on the host and in the sandbox, whose version was kept.";
}

}  // namespace

BoundPath::BoundPath(Bind bind, std::string real_source, Peer peer, bool is_folder)
    : bind_(std::move(bind)),
      real_source_(std::move(real_source)),
      peer_(std::move(peer)),
      is_folder_(is_folder) {}

Expected<std::unique_ptr<BoundPath>> BoundPath::open(
    const Bind& bind, const std::vector<std::string>& allowed_folders, const Peer& peer) {
  // Without a folder the answer needs no file, and so none of the peer's rights.
  if (allowed_folders.empty()) return outside_allowed_folders(bind);

  std::unique_ptr<BoundPath> bound;
  const auto opened = with_peer_rights(peer, [&]() -> Expected<void> {
    const auto real_source = real_source_of(bind, allowed_folders);
    if (!real_source) return failure(real_source);
    const auto source = find_bind_source(*real_source);
    if (!source) return failure(source);
    bound.reset(new BoundPath(bind, *real_source, peer, source->is_folder));
    return {};
  });
  if (!opened) return failure(opened);
  return bound;
}

void BoundPath::leave_out(const std::string& path) {
  if (path == bind_.target || !is_at_or_below(path, bind_.target)) return;
  left_out_.push_back(path.substr(bind_.target.size() + 1));
}

Expected<void> BoundPath::send_changes(Bytes limit,
                                       const std::function<Expected<void>(Changes)>& deliver) {
  BindScan scan;
  const auto read = with_peer_rights(peer_, [&]() -> Expected<void> {
    const auto source = find_bind_source_again(real_source_, is_folder_);
    if (!source) return failure(source);
    auto found =
        scan_bind(source->file, {bind_.target, left_out_, synced_, give_everything_, limit});
    if (!found) return failure(found);
    scan = std::move(*found);
    return {};
  });
  if (!read) return failure(read);
  if (!give_everything_) {
    // Times travel in whole seconds, so an edit could seem older than what the sandbox has just
    // built from that file. With no time of its own, it gets the time of the copy.
    for (FileEntry& entry : scan.changes.entries) entry.modified_seconds = 0;
  }

  const auto delivered = deliver(std::move(scan.changes));
  give_everything_ = !delivered;
  if (!delivered) {
    for (const auto& [path, file] : scan.synced) {
      maybe_delivered_.emplace(path, file.digest);
      // A new path may have arrived, so a later delivery must remove it if the host has done so.
      synced_.try_emplace(path, SyncedFile{.mode = file.mode});
    }
    return failure(delivered);
  }
  synced_ = std::move(scan.synced);
  maybe_delivered_.clear();
  return {};
}

bool BoundPath::is_change_by_sandbox(const FileEntry& entry) const {
  const auto holds_entry = [&](const std::string& path) {
    return is_at_or_below(entry.path, path);
  };
  if (S_ISDIR(entry.mode) || std::ranges::any_of(left_out_, holds_entry)) return false;
  const std::string digest = sha256(S_ISLNK(entry.mode) ? entry.link_target : entry.content);
  if (maybe_delivered_.contains({entry.path, digest})) return false;
  const auto known = synced_.find(entry.path);
  if (known == synced_.end() || (known->second.mode & S_IFMT) != (entry.mode & S_IFMT)) return true;
  return known->second.digest != digest;
}

Bytes BoundPath::synced_size() const {
  Bytes size;
  for (const auto& [path, file] : synced_) size.count += file.size;
  return size;
}

std::vector<std::string> BoundPath::write_back(std::span<const FileEntry> entries, Bytes limit) {
  if (!bind_.writable) return {};
  std::vector<const FileEntry*> changed;
  std::vector<std::string> warnings;
  std::int64_t bytes_left = limit.count;
  for (const FileEntry& entry : entries) {
    if (!is_change_by_sandbox(entry)) continue;
    if (std::ssize(entry.content) > bytes_left) {
      warnings.push_back(fmt::format(
          "{} was not copied back: the changed files pass the policy's limits.files of {}.",
          quoted_host_path(real_source_, entry), format_size(limit)));
      continue;
    }
    bytes_left -= std::ssize(entry.content);
    changed.push_back(&entry);
  }
  if (changed.empty()) return warnings;

  const auto written = with_peer_rights(peer_, [&]() -> Expected<void> {
    const auto source = find_bind_source_again(real_source_, is_folder_);
    if (!source) return failure(source);
    for (const FileEntry* entry : changed) {
      std::string warning = write_entry_back(source->file, *entry, synced_);
      if (!warning.empty()) warnings.push_back(std::move(warning));
    }
    return {};
  });
  if (!written) {
    warnings.push_back(fmt::format("Nothing was copied back to {}: {}.", quote(bind_.source),
                                   written.error().message));
  }
  return warnings;
}

}  // namespace mayfly::container
