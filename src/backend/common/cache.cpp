#include "backend/common/cache.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <filesystem>
#include <utility>

#include "base/crypto.hpp"
#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace mayfly::cache {
namespace {

namespace fs = std::filesystem;

// A sweep may remove a new folder before it is locked. Each time that happens costs one attempt.
constexpr int max_create_attempts = 8;
constexpr std::size_t name_digits = 24;
constexpr const char* partial_prefix = "partial-";

std::string location() {
  std::string given = environment("MAYFLY_CACHE");
  if (!given.empty()) return given;
  if (geteuid() == 0) return "/var/cache/mayfly";
  const std::string xdg_cache = environment("XDG_CACHE_HOME");
  if (!xdg_cache.empty()) return xdg_cache + "/mayfly";
  return environment("HOME") + "/.cache/mayfly";
}

Failure unusable(const std::string& name, const std::string& cause) {
  return fail("cache_unusable",
              fmt::format("cannot use the cache {}/{}: {}", printable(location()), name, cause),
              "Set MAYFLY_CACHE to a folder that is this user's alone.");
}

// Whether no stranger can replace the entries of the folder.
bool protects_its_entries(const std::string& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0) return false;
  const bool has_trusted_owner = status.st_uid == geteuid() || status.st_uid == 0;
  const bool is_world_writable = (status.st_mode & S_IWOTH) != 0;
  // A user's own groups are trusted, since a home folder or a pod's volume is often open to one.
  const bool has_trusted_group =
      status.st_gid == getegid() || group_member(status.st_gid) != 0 || status.st_gid == 0;
  const bool is_shared = (status.st_mode & S_IWGRP) != 0 && !has_trusted_group;
  const bool is_sticky = (status.st_mode & S_ISVTX) != 0;
  return has_trusted_owner && (is_sticky || (!is_world_writable && !is_shared));
}

bool is_private_folder(const std::string& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0) return false;
  const bool is_closed_to_others = (status.st_mode & (S_IRWXG | S_IRWXO)) == 0;
  return S_ISDIR(status.st_mode) && status.st_uid == geteuid() && is_closed_to_others;
}

LockedFolder lock_folder(const std::string& path, int operation) {
  Fd lock(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (flock(lock.get(), operation) != 0) return {path, Fd()};
  // A sweep may have removed the folder while this process waited for the lock.
  struct stat status {};
  if (fstat(lock.get(), &status) != 0 || status.st_nlink == 0) return {path, Fd()};
  return {path, std::move(lock)};
}

// Removes the half-filled folders of processes that have died.
void remove_abandoned_partials(const std::string& parent) {
  for (const std::string& path : entries(parent)) {
    if (!path.starts_with(parent + "/" + partial_prefix)) continue;
    const LockedFolder abandoned = try_lock_exclusive(path);
    if (abandoned.lock) remove_tree(path);
  }
}

void sync_tree(const std::string& path) {
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(path, ignored)) {
    const Fd file(open(entry.path().c_str(), O_RDONLY | O_CLOEXEC));
    fsync(file.get());
  }
}

}  // namespace

Expected<std::string> folder(const std::string& name) {
  std::error_code error;
  const bool is_new = fs::create_directories(location(), error);
  if (error) return unusable(name, error.message());
  if (is_new) chmod(location().c_str(), 0755);
  const fs::path top = fs::canonical(location(), error);
  if (error) return unusable(name, error.message());

  std::string path = top / name;
  if (mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) return unusable(name, errno_text(errno));
  // Programs in the cache are run with this user's rights, so nobody else may be able to change it.
  if (!protects_its_entries(top) || !is_private_folder(path)) {
    return unusable(name, "another user owns it, or could change it");
  }
  return path;
}

std::string unchecked_path(const std::string& name) { return location() + "/" + name; }

bool exists(const std::string& name) { return eaccess(unchecked_path(name).c_str(), W_OK) == 0; }

std::string name_for(std::string_view text) { return sha256(text).substr(0, name_digits); }

LockedFolder lock_shared(const std::string& path) { return lock_folder(path, LOCK_SH); }

LockedFolder try_lock_exclusive(const std::string& path) {
  return lock_folder(path, LOCK_EX | LOCK_NB);
}

Expected<LockedFolder> create_locked(const std::string& kind, const std::string& name) {
  const auto parent = folder(kind);
  if (!parent) return failure(parent);
  const std::string path = *parent + "/" + name;
  for (int attempt = 0; attempt < max_create_attempts; ++attempt) {
    if (mkdir(path.c_str(), 0700) != 0) break;
    LockedFolder created = lock_shared(path);
    if (created.lock) return created;
  }
  return unwritable(path);
}

Expected<LockedFolder> find_or_fill(
    const std::string& kind, const std::string& name,
    const std::function<Expected<void>(const std::string& folder)>& fill) {
  const auto parent = folder(kind);
  if (!parent) return failure(parent);
  const std::string path = *parent + "/" + name;
  LockedFolder existing = lock_shared(path);
  if (existing.lock) return existing;

  remove_abandoned_partials(*parent);
  auto partial = create_locked(kind, partial_prefix + random_hex(8));
  if (!partial) return partial;
  const auto filled = fill(partial->path);
  if (!filled) {
    remove_tree(partial->path);
    return failure(filled);
  }
  // Without the sync, a power cut could leave empty files under the final name.
  sync_tree(partial->path);
  if (rename(partial->path.c_str(), path.c_str()) == 0) {
    return LockedFolder{path, std::move(partial->lock)};
  }

  // Another process has filled the folder meanwhile.
  remove_tree(partial->path);
  existing = lock_shared(path);
  if (existing.lock) return existing;
  return unwritable(path);
}

std::vector<std::string> entries(const std::string& path) {
  std::vector<std::string> paths;
  std::error_code error;
  fs::directory_iterator entry(path, error);
  while (!error && entry != fs::directory_iterator()) {
    paths.push_back(entry->path());
    entry.increment(error);
  }
  return paths;
}

void remove_tree(const std::string& path) {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

}  // namespace mayfly::cache
