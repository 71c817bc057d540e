#include "backend/cache.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <filesystem>

#include "base/crypto.hpp"
#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace mayfly::cache {
namespace {

namespace fs = std::filesystem;

// A sweep that takes a folder between its making and its lock costs one try.
constexpr int max_tries = 8;

std::string location() {
  if (std::string given = environment("MAYFLY_CACHE"); !given.empty()) return given;
  if (geteuid() == 0) return "/var/cache/mayfly";
  const std::string xdg = environment("XDG_CACHE_HOME");
  return (xdg.empty() ? environment("HOME") + "/.cache" : xdg) + "/mayfly";
}

Held lock(const std::string& path, int how) {
  Held held{path, Fd(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC))};
  struct stat status {};
  if (flock(held.lock.get(), how) != 0 || fstat(held.lock.get(), &status) != 0 ||
      status.st_nlink == 0)
    held.lock.reset();
  return held;
}

}  // namespace

Expected<std::string> folder(const std::string& name) {
  std::error_code error;
  if (fs::create_directories(location(), error)) chmod(location().c_str(), 0755);
  const fs::path top = error ? fs::path() : fs::canonical(location(), error);
  std::string path = top / name;
  if (!error && mkdir(path.c_str(), 0700) != 0 && errno != EEXIST)
    error.assign(errno, std::generic_category());
  // Programs in it are run with our rights.
  struct stat above {};
  struct stat own {};
  const bool ours = !error && lstat(top.c_str(), &above) == 0 && lstat(path.c_str(), &own) == 0 &&
                    (above.st_uid == geteuid() || above.st_uid == 0) &&
                    ((above.st_mode & S_IWOTH) == 0 || (above.st_mode & S_ISVTX) != 0) &&
                    S_ISDIR(own.st_mode) && own.st_uid == geteuid() && (own.st_mode & 077U) == 0;
  if (ours) return path;
  return fail("cache_unusable",
              fmt::format("cannot use the cache {}/{}: {}", printable(location()), name,
                          error ? error.message() : "another user owns it, or could change it"),
              "Set MAYFLY_CACHE to a folder that is this user's alone.");
}

bool exists(const std::string& name) {
  return eaccess((location() + "/" + name).c_str(), W_OK) == 0;
}

Held hold(const std::string& path) { return lock(path, LOCK_SH); }
Held seize(const std::string& path) { return lock(path, LOCK_EX | LOCK_NB); }

Expected<Held> make(const std::string& kind, const std::string& name) {
  const auto parent = folder(kind);
  if (!parent) return failure(parent);
  const std::string path = *parent + "/" + name;
  for (int tries = 0; tries < max_tries && mkdir(path.c_str(), 0700) == 0; ++tries) {
    if (Held held = hold(path); held.lock) return held;
  }
  return unwritable(path);
}

Expected<Held> find_or_fill(const std::string& kind, const std::string& name,
                            const std::function<Expected<void>(const std::string& folder)>& fill) {
  const auto parent = folder(kind);
  if (!parent) return failure(parent);
  const std::string path = *parent + "/" + name;
  if (Held held = hold(path); held.lock) return held;
  for (const std::string& other : entries(*parent)) {
    if (!other.starts_with(*parent + "/partial-")) continue;
    if (const Held abandoned = seize(other); abandoned.lock) remove_tree(other);
  }
  auto fresh = make(kind, "partial-" + random_hex(8));
  if (!fresh) return fresh;
  const auto filled = fill(fresh->path);
  // So that a power cut leaves no empty files under the final name.
  for (std::error_code ignored;
       const auto& entry : fs::recursive_directory_iterator(fresh->path, ignored))
    fsync(Fd(open(entry.path().c_str(), O_RDONLY | O_CLOEXEC)).get());
  if (filled && rename(fresh->path.c_str(), path.c_str()) == 0)
    return Held{path, std::move(fresh->lock)};
  remove_tree(fresh->path);
  if (!filled) return failure(filled);
  // Another process was sooner.
  if (Held held = hold(path); held.lock) return held;
  return unwritable(path);
}

std::vector<std::string> entries(const std::string& path) {
  std::vector<std::string> paths;
  std::error_code error;
  for (fs::directory_iterator entry(path, error), end; !error && entry != end;
       entry.increment(error))
    paths.push_back(entry->path());
  return paths;
}

void remove_tree(const std::string& path) {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

}  // namespace mayfly::cache
