#include "backend/images/tree.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <clocale>
#include <filesystem>
#include <memory>
#include <optional>

#include "backend/common/cache.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "base/write_all.hpp"

namespace mayfly::images {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t max_entries = 2'000'000;
constexpr Bytes max_size{64 * gib};
constexpr std::size_t max_depth = 128;
constexpr int max_open_attempts = 100;
// In a layer, the file ".wh.NAME" removes NAME from the layers below. The opaque whiteout removes
// everything that they have in its folder.
constexpr std::string_view whiteout_prefix = ".wh.";
constexpr std::string_view opaque_whiteout = ".wh..wh..opq";
// These are the permissions and the sticky bit, without setuid and setgid.
constexpr mode_t kept_mode_bits = 01777;

// Returns the path without "." parts or a slash at either end. It returns nothing if the path has
// "..", or is too deep.
std::optional<std::string> normalized_path(const char* given) {
  std::vector<std::string> parts;
  for (const std::string_view part : split(given == nullptr ? "" : given, '/')) {
    if (part == ".." || parts.size() == max_depth) return std::nullopt;
    if (!part.empty() && part != ".") parts.emplace_back(part);
  }
  return join(parts, "/");
}

std::string name_of(const std::string& path) { return path.substr(path.rfind('/') + 1); }
std::string folder_of(const std::string& path) { return fs::path(path).parent_path(); }
std::string path_through(const Fd& folder) { return fmt::format("/proc/self/fd/{}", folder.get()); }

// While it lives, libarchive passes this thread's names through as UTF-8, whatever the locale.
class Utf8Names {
 public:
  Utf8Names() = default;
  ~Utf8Names() {
    uselocale(before_);
    if (own_ != nullptr) freelocale(own_);
  }
  Utf8Names(const Utf8Names&) = delete;
  Utf8Names& operator=(const Utf8Names&) = delete;

 private:
  locale_t own_ = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  locale_t before_ = uselocale(own_);
};

bool set_attributes(const Fd& parent, const std::string& name, archive_entry* entry) {
  const auto kind = archive_entry_filetype(entry);
  if (geteuid() == 0) {
    const auto uid = static_cast<uid_t>(archive_entry_uid(entry));
    const auto gid = static_cast<gid_t>(archive_entry_gid(entry));
    const bool changed = fchownat(parent.get(), name.c_str(), uid, gid, AT_SYMLINK_NOFOLLOW) == 0;
    // A user namespace refuses the ids that it does not map, with EINVAL.
    if (!changed && errno != EINVAL) return false;
  }

  mode_t mode = archive_entry_perm(entry) & kept_mode_bits;
  if (kind == AE_IFDIR && geteuid() != 0) mode |= S_IRWXU;
  if (kind != AE_IFLNK && fchmodat(parent.get(), name.c_str(), mode, 0) != 0) return false;

  // Python trusts a .pyc file only while its source has the time that is written in it.
  const timespec modified{archive_entry_mtime(entry), archive_entry_mtime_nsec(entry)};
  const std::array access_and_modified{modified, modified};
  return utimensat(parent.get(), name.c_str(), access_and_modified.data(), AT_SYMLINK_NOFOLLOW) ==
         0;
}

enum class IfFolder { keep, remove };

// Removes whatever has the name. Returns false if something is still in the way.
bool remove_existing(const Fd& parent, const std::string& name, IfFolder if_folder) {
  struct stat status {};
  if (fstatat(parent.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
    return errno == ENOENT;
  }
  if (!S_ISDIR(status.st_mode)) return unlinkat(parent.get(), name.c_str(), 0) == 0;
  if (if_folder == IfFolder::remove) cache::remove_tree(path_through(parent) + "/" + name);
  return true;
}

std::string last_error_of(archive* reader) {
  const char* text = archive_error_string(reader);
  return printable(text == nullptr ? "it is damaged" : text);
}

// Explains why an entry could not be written, from errno or from the reader's own error.
Failure entry_failure(archive* reader, const std::string& archive_name, const std::string& path) {
  if (errno == ENOSYS) {
    return fail("engine_unsupported", "unpacking an image needs openat2",
                "Use Linux 5.6 or later.");
  }
  if (errno == ENOSPC || errno == EDQUOT) {
    return fail("cache_unusable", "the cache's disk is full",
                "Make room, or set MAYFLY_CACHE to another folder.");
  }
  const std::string cause = archive_errno(reader) != 0 ? last_error_of(reader) : errno_text(errno);
  return bad_image(archive_name, fmt::format("{}: {}", quote(path), cause));
}

Fd create(const Fd& parent, const std::string& name) {
  return Fd(openat(parent.get(), name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
}

}  // namespace

Failure bad_image(const std::string& name, const std::string& why) {
  return fail("bad_image", fmt::format("cannot unpack {}: {}", printable(name, 200), why),
              "Give a whole tar of a root filesystem, the output of `docker save`, or an OCI "
              "archive; gzip, xz and zstd are fine.");
}

Tree::Tree(const std::string& path) {
  if (mkdir(path.c_str(), 0755) == 0) chmod(path.c_str(), 0755);
  root_.reset(open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
}

Fd Tree::open_path(const std::string& path, int flags) const {
  open_how how{.flags = static_cast<std::uint64_t>(flags | O_CLOEXEC),
               .mode = 0,
               .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
  long fd = -1;
  // A rename or mount anywhere on the host makes the kernel give up on a "..".
  for (int attempt = 0; attempt < max_open_attempts; ++attempt) {
    fd = syscall(SYS_openat2, root_.get(), ("/" + path).c_str(), &how, sizeof how);
    if (fd >= 0 || errno != EAGAIN) break;
  }
  return Fd(static_cast<int>(fd));
}

Fd Tree::open_file(const std::string& path) const {
  Fd file = open_path(path, O_RDONLY);
  struct stat status {};
  if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  return file;
}

Fd Tree::parent_of(const std::string& path) {
  const std::string folder = folder_of(path);
  Fd found = open_path(folder, O_PATH | O_DIRECTORY);
  if (found || errno != ENOENT || folder.empty()) return found;
  if (!put_folder(folder)) return {};
  return open_path(folder, O_PATH | O_DIRECTORY);
}

bool Tree::put_folder(const std::string& path) {
  const Fd parent = parent_of(path);
  if (!parent) return false;
  const std::string name = name_of(path);
  if (!remove_existing(parent, name, IfFolder::keep)) return false;
  if (mkdirat(parent.get(), name.c_str(), 0755) != 0) return errno == EEXIST;
  return fchmodat(parent.get(), name.c_str(), 0755, 0) == 0;
}

bool Tree::put_file(const std::string& path, std::string_view content) {
  const Fd parent = parent_of(path);
  if (!parent) return false;
  const std::string name = name_of(path);
  if (!remove_existing(parent, name, IfFolder::remove)) return false;
  const Fd file = create(parent, name);
  if (!file) return false;
  if (fchmod(file.get(), 0644) != 0) return false;
  return write_all(file.get(), content);
}

// Removes what earlier layers put below a folder. `folder` is its path on the host, and `path` is
// its path in the tree.
void Tree::remove_lower_entries(const std::string& folder, const std::string& path) const {
  for (const std::string& entry : cache::entries(folder)) {
    const std::string path_in_tree = fs::path(path) / name_of(entry);
    std::error_code ignored;
    if (!unpacked_.contains(path_in_tree)) {
      cache::remove_tree(entry);
    } else if (fs::is_directory(fs::symlink_status(entry, ignored))) {
      remove_lower_entries(entry, path_in_tree);
    }
  }
}

bool Tree::apply_whiteout(const Fd& parent, const std::string& path) const {
  if (name_of(path) == opaque_whiteout) remove_lower_entries(path_through(parent), folder_of(path));
  const std::string hidden_name = name_of(path).substr(whiteout_prefix.size());
  if (hidden_name.empty() || hidden_name == "." || hidden_name == "..") return true;
  // A whiteout does not hide what its own layer has.
  if (unpacked_.contains(fs::path(folder_of(path)) / hidden_name)) return true;
  return remove_existing(parent, hidden_name, IfFolder::remove);
}

void Tree::mark_parents_unpacked(const std::string& path) {
  for (std::string folder = folder_of(path); !folder.empty(); folder = folder_of(folder)) {
    const bool is_new = unpacked_.insert(folder).second;
    if (!is_new) break;
  }
}

bool Tree::add_hard_link(const Fd& parent, const std::string& name, const char* target) const {
  const std::string source = normalized_path(target).value_or("");
  const Fd source_folder = open_path(folder_of(source), O_PATH | O_DIRECTORY);
  if (!source_folder) return false;
  return linkat(source_folder.get(), name_of(source).c_str(), parent.get(), name.c_str(), 0) == 0;
}

bool Tree::add(archive* reader, archive_entry* entry, const std::string& path) {
  const Fd parent = parent_of(path);
  if (!parent) return false;
  mark_parents_unpacked(path);
  const std::string name = name_of(path);
  if (name.starts_with(whiteout_prefix)) return apply_whiteout(parent, path);
  unpacked_.insert(path);

  const auto kind = archive_entry_filetype(entry);
  if (kind == AE_IFDIR) {
    if (!put_folder(path)) return false;
    return set_attributes(parent, name, entry);
  }
  if (!remove_existing(parent, name, IfFolder::remove)) return false;

  const char* hard_link_target = archive_entry_hardlink(entry);
  if (hard_link_target != nullptr) return add_hard_link(parent, name, hard_link_target);

  const char* symlink_target = archive_entry_symlink(entry);
  if (kind == AE_IFLNK && symlink_target != nullptr) {
    if (symlinkat(symlink_target, parent.get(), name.c_str()) != 0) return false;
    return set_attributes(parent, name, entry);
  }

  // Devices, sockets and pipes are left out.
  if (kind != AE_IFREG) return true;
  const Fd file = create(parent, name);
  if (!file) return false;
  if (archive_read_data_into_fd(reader, file.get()) != ARCHIVE_OK) return false;
  return set_attributes(parent, name, entry);
}

Expected<void> Tree::unpack(int tar, const std::string& name, const std::stop_token& stop) {
  const Utf8Names names;
  const std::unique_ptr<archive, int (*)(archive*)> reader(archive_read_new(), archive_read_free);
  archive_read_support_format_tar(reader.get());
  archive_read_support_filter_gzip(reader.get());
  archive_read_support_filter_xz(reader.get());
  archive_read_support_filter_zstd(reader.get());
  archive_read_support_filter_bzip2(reader.get());
  if (archive_read_open_fd(reader.get(), tar, 256 * kib) != ARCHIVE_OK) {
    return bad_image(name, last_error_of(reader.get()));
  }

  unpacked_.clear();
  while (true) {
    archive_entry* entry = nullptr;
    const int status = archive_read_next_header(reader.get(), &entry);
    if (status == ARCHIVE_EOF) return {};
    if (stop.stop_requested()) return cancelled();
    if (status != ARCHIVE_OK && status != ARCHIVE_WARN) {
      return bad_image(name, last_error_of(reader.get()));
    }
    const auto path = normalized_path(archive_entry_pathname(entry));
    if (!path) {
      return bad_image(name, fmt::format("the path {} has '..', or more than {} parts",
                                         quote(archive_entry_pathname(entry)), max_depth));
    }

    ++entries_;
    bytes_ += std::clamp<std::int64_t>(archive_entry_size(entry), 0, max_size.count + 1);
    if (entries_ > max_entries || bytes_ > max_size.count) {
      return bad_image(name, fmt::format("it holds more than {}, or {} files",
                                         format_size(max_size), max_entries));
    }
    const bool is_the_root = path->empty();
    if (is_the_root) continue;

    archive_clear_error(reader.get());
    errno = 0;
    if (!add(reader.get(), entry, *path)) return entry_failure(reader.get(), name, *path);
  }
}

void close_private_files(const std::string& folder) {
  std::error_code error;
  fs::recursive_directory_iterator entry(folder, error);
  while (!error && entry != fs::recursive_directory_iterator()) {
    const fs::file_status status = entry->symlink_status(error);
    const bool others_can_read = (status.permissions() & fs::perms::others_read) != fs::perms::none;
    if (fs::is_regular_file(status) && !others_can_read) chmod(entry->path().c_str(), 0);
    entry.increment(error);
  }
}

}  // namespace mayfly::images
