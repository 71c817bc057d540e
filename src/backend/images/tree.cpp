#include "backend/images/tree.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>
#include <clocale>
#include <filesystem>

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
constexpr std::string_view whiteout = ".wh.";

// Without "." parts or a slash at either end; none if it has "..", or is too deep.
std::optional<std::string> plain_path(const char* given) {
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
  // A user namespace refuses the ids that it does not map.
  if (geteuid() == 0 &&
      fchownat(parent.get(), name.c_str(), static_cast<uid_t>(archive_entry_uid(entry)),
               static_cast<gid_t>(archive_entry_gid(entry)), AT_SYMLINK_NOFOLLOW) != 0 &&
      errno != EINVAL) {
    return false;
  }
  mode_t mode = archive_entry_perm(entry) & 01777U;
  if (kind == AE_IFDIR && geteuid() != 0) mode |= S_IRWXU;
  // Python trusts a .pyc file only while its source has the time that is written in it.
  const timespec time{archive_entry_mtime(entry), archive_entry_mtime_nsec(entry)};
  return (kind == AE_IFLNK || fchmodat(parent.get(), name.c_str(), mode, 0) == 0) &&
         utimensat(parent.get(), name.c_str(), std::array{time, time}.data(),
                   AT_SYMLINK_NOFOLLOW) == 0;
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
  open_how how{static_cast<std::uint64_t>(flags | O_CLOEXEC), 0,
               RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
  long fd = -1;
  // A rename or mount anywhere on the host makes the kernel give up on a "..".
  for (int tries = 0; tries < 100; ++tries) {
    fd = syscall(SYS_openat2, root_.get(), ("/" + path).c_str(), &how, sizeof how);
    if (fd >= 0 || errno != EAGAIN) break;
  }
  return Fd(static_cast<int>(fd));
}

Fd Tree::open_file(const std::string& path) const {
  Fd file = open_path(path, O_RDONLY);
  struct stat status {};
  return fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) ? std::move(file) : Fd();
}

Fd Tree::parent_of(const std::string& path) {
  const std::string folder = folder_of(path);
  Fd found = open_path(folder, O_PATH | O_DIRECTORY);
  if (found || errno != ENOENT || folder.empty()) return found;
  return put_folder(folder) ? open_path(folder, O_PATH | O_DIRECTORY) : Fd();
}

bool Tree::clear(const Fd& parent, const std::string& path, bool keep_folder) const {
  const std::string name = name_of(path);
  struct stat status {};
  if (fstatat(parent.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0)
    return errno == ENOENT;
  if (!S_ISDIR(status.st_mode)) return unlinkat(parent.get(), name.c_str(), 0) == 0;
  if (!keep_folder) cache::remove_tree(path_through(parent) + "/" + name);
  return true;
}

bool Tree::put_folder(const std::string& path) {
  const Fd parent = parent_of(path);
  if (!parent || !clear(parent, path, true)) return false;
  if (mkdirat(parent.get(), name_of(path).c_str(), 0755) != 0) return errno == EEXIST;
  return fchmodat(parent.get(), name_of(path).c_str(), 0755, 0) == 0;
}

bool Tree::put_file(const std::string& path, std::string_view content) {
  const Fd parent = parent_of(path);
  const Fd file = parent && clear(parent, path, false) ? create(parent, name_of(path)) : Fd();
  return file && fchmod(file.get(), 0644) == 0 && write_all(file.get(), content);
}

// Removes what earlier layers put below a folder.
void Tree::drop_lower(const std::string& folder, const std::string& path) const {
  for (const std::string& entry : cache::entries(folder)) {
    const std::string inner = fs::path(path) / name_of(entry);
    if (std::error_code ignored; !unpacked_.contains(inner)) {
      cache::remove_tree(entry);
    } else if (fs::is_directory(fs::symlink_status(entry, ignored))) {
      drop_lower(entry, inner);
    }
  }
}

bool Tree::white_out(const Fd& parent, const std::string& path) const {
  const std::string name = name_of(path).substr(whiteout.size());
  if (name == ".wh..opq") drop_lower(path_through(parent), folder_of(path));
  const std::string hidden = fs::path(folder_of(path)) / name;
  return name.empty() || name == "." || name == ".." || unpacked_.contains(hidden) ||
         clear(parent, hidden, false);
}

bool Tree::add(archive* reader, archive_entry* entry, const std::string& path) {
  const Fd parent = parent_of(path);
  const std::string name = name_of(path);
  if (!parent) return false;
  for (std::string above = folder_of(path); !above.empty() && unpacked_.insert(above).second;)
    above = folder_of(above);
  if (name.starts_with(whiteout)) return white_out(parent, path);
  unpacked_.insert(path);
  const auto kind = archive_entry_filetype(entry);
  if (kind == AE_IFDIR) return put_folder(path) && set_attributes(parent, name, entry);
  if (!clear(parent, path, false)) return false;
  if (const char* target = archive_entry_hardlink(entry)) {
    const std::string source = plain_path(target).value_or("");
    const Fd folder = open_path(folder_of(source), O_PATH | O_DIRECTORY);
    return folder &&
           linkat(folder.get(), name_of(source).c_str(), parent.get(), name.c_str(), 0) == 0;
  }
  if (const char* target = kind == AE_IFLNK ? archive_entry_symlink(entry) : nullptr)
    return symlinkat(target, parent.get(), name.c_str()) == 0 &&
           set_attributes(parent, name, entry);
  if (kind != AE_IFREG) return true;
  const Fd file = create(parent, name);
  return file && archive_read_data_into_fd(reader, file.get()) == ARCHIVE_OK &&
         set_attributes(parent, name, entry);
}

Expected<void> Tree::unpack(int tar, const std::string& name, const std::stop_token& stop) {
  const Utf8Names names;
  const std::unique_ptr<archive, int (*)(archive*)> reader(archive_read_new(), archive_read_free);
  for (const auto support : {archive_read_support_format_tar, archive_read_support_filter_gzip,
                             archive_read_support_filter_xz, archive_read_support_filter_zstd,
                             archive_read_support_filter_bzip2}) {
    support(reader.get());
  }
  const auto complaint = [&] {
    const char* text = archive_error_string(reader.get());
    return printable(text == nullptr ? "it is damaged" : text);
  };
  if (archive_read_open_fd(reader.get(), tar, 256 * kib) != ARCHIVE_OK)
    return bad_image(name, complaint());
  unpacked_.clear();
  archive_entry* entry = nullptr;
  for (int read = 0; (read = archive_read_next_header(reader.get(), &entry)) != ARCHIVE_EOF;) {
    if (stop.stop_requested()) return cancelled();
    if (read != ARCHIVE_OK && read != ARCHIVE_WARN) return bad_image(name, complaint());
    const auto path = plain_path(archive_entry_pathname(entry));
    if (!path) {
      return bad_image(name, fmt::format("the path {} has '..', or more than {} parts",
                                         quote(archive_entry_pathname(entry)), max_depth));
    }
    bytes_ += std::clamp<std::int64_t>(archive_entry_size(entry), 0, max_size.count + 1);
    if (++entries_ > max_entries || bytes_ > max_size.count)
      return bad_image(name, fmt::format("it holds more than {}, or {} files",
                                         format_size(max_size), max_entries));
    archive_clear_error(reader.get());
    errno = 0;
    if (path->empty() || add(reader.get(), entry, *path)) continue;
    if (errno == ENOSYS)
      return fail("engine_unsupported", "unpacking an image needs openat2",
                  "Use Linux 5.6 or later.");
    if (errno == ENOSPC || errno == EDQUOT)
      return fail("cache_unusable", "the cache's disk is full",
                  "Make room, or set MAYFLY_CACHE to another folder.");
    const std::string cause = archive_errno(reader.get()) != 0 ? complaint() : errno_text(errno);
    return bad_image(name, fmt::format("{}: {}", quote(*path), cause));
  }
  return {};
}

void close_private_files(const std::string& folder) {
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const fs::file_status status = entry->symlink_status(error);
    if (fs::is_regular_file(status) &&
        (status.permissions() & fs::perms::others_read) == fs::perms::none)
      chmod(entry->path().c_str(), 0);
  }
}

}  // namespace mayfly::images
